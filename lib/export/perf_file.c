// SPDX-License-Identifier: LGPL-2.1-or-later
/* perf's file format: a header, ids and attributes; the events; and then a table of features. */
#include "export/export.h"
#include "export/perf_maps.h"

#define ATTRIBUTE_ENTRY_SIZE (PERF_EXPORTED_ATTR_SIZE + PERF_SECTION_SIZE)

struct perf_file {
	struct perf_export export;
	struct buf tail;
};

static int start(const struct sink *sink, struct reader *reader, void **ret, struct error *error)
{
	return perf_export_create(reader, sizeof(struct perf_file), true, ret, error);
}

static void destroy(void *state)
{
	buf_deinit(&((struct perf_file *)state)->tail);
	export_usage_destroy(state);
}

static void add_section(struct buf *out, struct abi abi, uint64_t offset, uint64_t size)
{
	add_integer(out, abi, offset, 8);
	add_integer(out, abi, size, 8);
}

/* Returns which it has, as a mask. */
static uint64_t write_features(struct perf_file *file, const struct bundle *bundle, uint64_t offset)
{
	static const enum perf_feature features[] = { PERF_FEATURE_TRACING_DATA,
						      PERF_FEATURE_ARCHITECTURE,
						      PERF_FEATURE_CPU_COUNTS,
						      PERF_FEATURE_CLOCK_DATA };
	const struct subbuf_layout *layout = &reader_streams(file->export.usage.reader)->layout;
	size_t starts[ARRAY_SIZE(features) + 1] = { 0 };
	auto_buf struct buf data = { 0 };
	uint64_t mask = 0;

	for (size_t i = 0; i < ARRAY_SIZE(features); i++) {
		if (features[i] == PERF_FEATURE_TRACING_DATA)
			bundle_write(bundle, layout, "0.6", &data);
		else
			perf_add_feature(&file->export, features[i], &data);
		starts[i + 1] = data.len;
		mask |= (uint64_t)(data.len > starts[i]) << features[i];
	}
	offset += (uint64_t)__builtin_popcountll(mask) * PERF_SECTION_SIZE;
	for (size_t i = 0; i < ARRAY_SIZE(features); i++)
		if (mask >> features[i] & 1)
			add_section(&file->tail, layout->abi, offset + starts[i],
				    starts[i + 1] - starts[i]);
	buf_add(&file->tail, data.data, data.len);
	file->tail.failed |= data.failed;
	return mask;
}

static int finish(void *state, const uint64_t *sizes, struct buf *out, struct error *error)
{
	struct perf_file *file = state;
	struct export_usage *usage = &file->export.usage;
	const struct stream_set *set = reader_streams(usage->reader);
	auto_buf struct buf ids = { 0 }, attributes = { 0 }, preamble = { 0 };
	uint64_t data_at, data_size, id = 0;
	struct abi abi = set->layout.abi;
	struct bundle bundle = { 0 };
	int err = perf_export_finish(&file->export, &bundle, error);

	export_usage_print_names(usage, &bundle.texts[TEXT_HEADER_EVENT]);
	while (perf_add_next_attribute(&file->export, &id, &attributes)) {
		add_section(&attributes, abi, PERF_FILE_HEADER_SIZE + ids.len, sizeof(id));
		add_integer(&ids, abi, id, sizeof(id));
	}
	perf_add_counter_names(&file->export, &preamble);
	perf_add_kernel_symbols(reader_symtab(usage->reader), abi,
				buf_string(&bundle.texts[TEXT_KALLSYMS]) ?: "", &preamble);
	data_at = PERF_FILE_HEADER_SIZE + ids.len + attributes.len;
	data_size = preamble.len;
	for (size_t i = 0; i < set->count; i++)
		data_size += sizes[i];

	add_integer(out, abi, PERF_MAGIC, 8);
	add_integer(out, abi, PERF_FILE_HEADER_SIZE, 8);
	add_integer(out, abi, ATTRIBUTE_ENTRY_SIZE, 8);
	add_section(out, abi, PERF_FILE_HEADER_SIZE + ids.len, attributes.len);
	add_section(out, abi, data_at, data_size);
	add_section(out, abi, 0, 0); /* of event types, long unused */
	add_integer(out, abi, write_features(file, &bundle, data_at + data_size), 8);
	buf_fill(out, 0, PERF_FEATURE_COUNT / 8 - sizeof(uint64_t));
	buf_add(out, ids.data, ids.len);
	buf_add(out, attributes.data, attributes.len);
	buf_add(out, preamble.data, preamble.len);
	out->failed |= ids.failed || attributes.failed || preamble.failed;
	bundle_deinit(&bundle);
	return err;
}

static void end(void *state, struct buf *tail)
{
	SWAP(((struct perf_file *)state)->tail, *tail);
}

const struct sink perf_file_sink = { .reader_flags = READER_CUTS_EXACTLY | READER_LOOKS_AHEAD |
						     READER_NEEDS_TGIDS | READER_KEEPS_SWITCHES,
				     .stacks = STACKS_ALWAYS,
				     .start = start,
				     .destroy = destroy,
				     .has_question = perf_has_question,
				     .survey = perf_survey,
				     .reducer = &export_usage_reducer,
				     .render = perf_render,
				     .finish = finish,
				     .end = end };
