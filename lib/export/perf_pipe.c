// SPDX-License-Identifier: LGPL-2.1-or-later
/* perf's pipe format: attributes, features and the tracing data, and then the events. */
#include "export/export.h"
#include "export/perf_maps.h"
#include "source/saved/tracing_data.h"

static int start(const struct sink *sink, struct reader *reader, void **ret, struct error *error)
{
	return perf_export_create(reader, sizeof(struct perf_export), false, ret, error);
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

/* perf skips the tracing data's symbols by seeking, which a pipe cannot do. */
static void move_symbols(struct perf_export *export, struct bundle *bundle, struct buf *records)
{
	struct buf *kallsyms = &bundle->texts[TEXT_KALLSYMS];
	const struct reader *reader = export->usage.reader;
	const char *line = buf_string(kallsyms);

	records->failed |= !line;
	if (line && export->has_call_chains) {
		perf_add_kernel_symbols(reader_symtab(reader), reader_streams(reader)->layout.abi,
					line, records);
		for (const char *end; (end = strchr(line, '\n')); line = end + 1)
			buf_printf(&bundle->texts[TEXT_HEADER_EVENT],
				   EXPORTED_SYMBOL_PREFIX "%.*s\n", (int)(end - line), line);
	}
	buf_clear(kallsyms);
}

static int finish(void *state, const uint64_t *sizes, struct buf *out, struct error *error)
{
	struct perf_export *export = state;
	const struct subbuf_layout *layout = &reader_streams(export->usage.reader)->layout;
	auto_buf struct buf data = { 0 }, preamble = { 0 };
	struct abi abi = layout->abi;
	struct bundle bundle = { 0 };
	struct record_writer record;
	int err = perf_export_finish(export, &bundle, error);

	perf_add_counter_names(export, &preamble);
	move_symbols(export, &bundle, &preamble);
	export_usage_print_names(&export->usage, &bundle.texts[TEXT_HEADER_EVENT]);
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
	buf_add(out, preamble.data, preamble.len);
	out->failed |= data.failed || preamble.failed;
	return err;
}

/* Each batch is one of perf's rounds of sorting. */
const struct sink perf_pipe_sink = { .reader_flags = READER_CUTS_EXACTLY | READER_LOOKS_AHEAD |
						     READER_KEEPS_SWITCHES,
				     .stacks = STACKS_ALWAYS,
				     .start = start,
				     .destroy = export_usage_destroy,
				     .has_question = perf_has_question,
				     .survey = perf_survey,
				     .reducer = &export_usage_reducer,
				     .render = perf_render,
				     .finish = finish };
