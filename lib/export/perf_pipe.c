// SPDX-License-Identifier: LGPL-2.1-or-later
/* perf's pipe format: attributes, features and the tracing data, and then the events. */
#include "export/export.h"
#include "export/perf_records.h"

static int start(const struct sink *sink, struct reader *reader, void **ret, struct error *error)
{
	return perf_export_create(reader, sizeof(struct perf_export), ret, error);
}

static void add_attributes(const struct perf_export *export, struct abi abi, struct buf *out)
{
	for (uint64_t id = 0;;) {
		struct record_writer record = perf_begin_record(out, abi, PERF_OWN_ATTRIBUTE, 0);

		if (!perf_add_next_attribute(export, &id, out)) {
			out->len = record.start;
			return;
		}
		add_integer(out, abi, id, 8);
		perf_end_record(&record);
	}
}

static void add_feature(const struct perf_export *export, struct abi abi, enum perf_feature feature,
			struct buf *out)
{
	struct record_writer record = perf_begin_record(out, abi, PERF_OWN_FEATURE, 0);
	size_t data_at;

	add_integer(out, abi, feature, 8);
	data_at = out->len;
	perf_add_feature(export, feature, out);
	if (out->len == data_at)
		out->len = record.start;
	else
		perf_end_record(&record);
}

static int finish(void *state, const uint64_t *sizes, struct buf *out, struct error *error)
{
	struct perf_export *export = state;
	const struct subbuf_layout *layout = &reader_streams(export->usage.reader)->layout;
	auto_buf struct buf data = { 0 };
	struct abi abi = layout->abi;
	struct bundle bundle = { 0 };
	struct record_writer record;
	int err = export_usage_finish(&export->usage, &bundle, error);

	/* perf skips symbols by seeking, which a pipe cannot do. */
	buf_clear(&bundle.texts[TEXT_KALLSYMS]);
	export_usage_print_notes(&export->usage, &bundle.texts[TEXT_HEADER_EVENT]);
	bundle_write(&bundle, layout, "0.6", &data);
	bundle_deinit(&bundle);
	buf_fill(&data, 0, -data.len % 8);

	add_integer(out, abi, PERF_MAGIC, 8);
	add_integer(out, abi, PERF_PIPE_HEADER_SIZE, 8);
	add_attributes(export, abi, out);
	add_feature(export, abi, PERF_FEATURE_ARCHITECTURE, out);
	add_feature(export, abi, PERF_FEATURE_CLOCK_DATA, out);
	record = perf_begin_record(out, abi, PERF_OWN_TRACING_DATA, 0);
	add_integer(out, abi, data.len, 4);
	perf_end_record(&record);
	buf_add(out, data.data, data.len);
	out->failed |= data.failed;
	return err;
}

/* Each batch is one of perf's rounds of sorting. */
const struct sink perf_pipe_sink = { .reader_flags = READER_CUTS_EXACTLY | READER_KEEPS_SWITCHES,
				     .stacks = STACKS_ALWAYS,
				     .start = start,
				     .destroy = export_usage_destroy,
				     .reducer = &export_usage_reducer,
				     .render = perf_render,
				     .finish = finish };
