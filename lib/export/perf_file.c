// SPDX-License-Identifier: LGPL-2.1-or-later
/* perf's file format: a header, ids and attributes; the events; and then a table of features. */
#include "base/parse.h"
#include "export/export.h"
#include "export/perf_records.h"
#include "field/frames.h"

#define ATTRIBUTE_ENTRY_SIZE (PERF_EXPORTED_ATTR_SIZE + PERF_SECTION_SIZE)
#define MAX_SYMBOL_LEN 255
#define EMPTY_KERNEL_MAP "[kernel.kallsyms]none"

struct perf_file {
	struct perf_export export;
	bool may_have_stacks;
	struct buf tail;
};

static const struct event_type *type_at(const struct export_usage *usage, size_t index)
{
	return catalog_type_at(reader_instance(usage->reader)->source->catalog, index);
}

static int start(const struct sink *sink, struct reader *reader, void **ret, struct error *error)
{
	int err = perf_export_create(reader, sizeof(struct perf_file), ret, error);
	struct perf_file *file = *ret;

	for (size_t i = 0; !err && i < file->export.usage.type_count; i++)
		file->may_have_stacks |= type_at(&file->export.usage, i)->stack;
	return err;
}

static void destroy(void *state)
{
	buf_deinit(&((struct perf_file *)state)->tail);
	export_usage_destroy(state);
}

/*
 * Looks for a first stack. Either every sample has a call chain or none has, and perf lays its
 * reports out by that.
 */
static bool has_question(const void *state)
{
	const struct perf_file *file = state;

	return file->may_have_stacks && !file->export.has_call_chains;
}

static void survey(void *state, const struct batch *batch)
{
	struct perf_export *export = state;

	array_for_each(item, batch) {
		struct stacks stacks = item_gap(*item) ? (struct stacks){ 0 } :
							 stacks_among(batch, *item, STACK_ANY);

		export->has_call_chains |= stacks.kernel.block || stacks.user.block;
	}
}

/*
 * Adds an empty map of the kernel. With none, perf warns that it has no symbols, and with a real
 * one, it would use this machine's.
 */
static void add_kernel_map(struct abi abi, struct buf *out)
{
	struct record_writer record =
		perf_begin_record(out, abi, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL);

	add_integer(out, abi, UINT32_MAX, 4); /* no process */
	add_integer(out, abi, 0, 4);
	for (int i = 0; i < 3; i++)
		add_integer(out, abi, 1, 8); /* its start, its length, and its first symbol */
	buf_add(out, EMPTY_KERNEL_MAP, sizeof(EMPTY_KERNEL_MAP));
	perf_end_timeless_record(&record);
}

/* perf ignores the tracing data's symbols, but takes these, which the kernel writes for BPF. */
static void add_symbols(struct symtab *symtab, struct abi abi, const char *kallsyms,
			struct buf *out)
{
	for (const char *line = kallsyms, *newline; (newline = strchr(line, '\n'));
	     line = newline + 1) {
		struct record_writer record;
		struct symbol symbol;
		uint64_t address;

		if (!parse_digits(&line, 16, &address) ||
		    !symtab_symbol(symtab, NULL, address, &symbol) || symbol.offset)
			continue;
		record = perf_begin_record(out, abi, PERF_RECORD_KSYMBOL, 0);
		add_integer(out, abi, address, 8);
		add_integer(out, abi, MIN(symbol.size ?: 4 * KIB, INT32_MAX), 4);
		add_integer(out, abi, PERF_RECORD_KSYMBOL_TYPE_OOL, 2);
		add_integer(out, abi, 0, 2);
		buf_add(out, symbol.name, strnlen(symbol.name, MAX_SYMBOL_LEN));
		buf_add_char(out, '\0');
		perf_end_timeless_record(&record);
	}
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
	auto_buf struct buf ids = { 0 }, attributes = { 0 }, symbols = { 0 };
	uint64_t data_at, data_size, id = 0;
	struct abi abi = set->layout.abi;
	struct bundle bundle = { 0 };
	int err;

	for (size_t i = 0; file->export.has_call_chains && i < usage->type_count; i++)
		if (type_at(usage, i)->stack)
			usage->has_type[i] = false;
	err = export_usage_finish(usage, &bundle, error);
	export_usage_print_notes(usage, &bundle.texts[TEXT_HEADER_EVENT]);
	while (perf_add_next_attribute(&file->export, &id, &attributes)) {
		add_section(&attributes, abi, PERF_FILE_HEADER_SIZE + ids.len, sizeof(id));
		add_integer(&ids, abi, id, sizeof(id));
	}
	add_kernel_map(abi, &symbols);
	add_symbols(reader_symtab(usage->reader), abi,
		    buf_string(&bundle.texts[TEXT_KALLSYMS]) ?: "", &symbols);
	data_at = PERF_FILE_HEADER_SIZE + ids.len + attributes.len;
	data_size = symbols.len;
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
	buf_add(out, symbols.data, symbols.len);
	out->failed |= ids.failed || attributes.failed || symbols.failed;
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
				     .has_question = has_question,
				     .survey = survey,
				     .reducer = &export_usage_reducer,
				     .render = perf_render,
				     .finish = finish,
				     .end = end };
