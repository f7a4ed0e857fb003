// SPDX-License-Identifier: LGPL-2.1-or-later
/* The two containers, a file and a pipe, and the records that perf itself adds. */
#include <sys/stat.h>

#include "base/file.h"
#include "base/parse.h"
#include "source/perf/intake.h"

#define WINDOW_SIZE (256 * KIB) /* it holds any record */
#define MAX_EXPANSION 1024
#define ID_INDEX_ENTRY_SIZE 32

struct parser {
	struct perf_contents *contents;
	struct input file;
	struct intake *intake;
	int err;	    /* of ours, such as a full disk */
	const char *fault;  /* why the file is of no use */
	const char *ending; /* why its records end too soon */

	struct inflater inflater;
	struct buf inflated; /* what is left of it is less than a record */
	uint64_t inflated_size;
};

static bool has_stopped(const struct parser *parser)
{
	return parser->err || parser->fault || parser->ending;
}

static void read_tracing_data(struct parser *parser, struct input *input)
{
	struct perf_contents *contents = parser->contents;
	struct tracing_data *data = &contents->data;

	if (contents->has_data)
		return;
	tracing_data_read_head(data, input);
	/* Version 0.5 has no saved_cmdlines. */
	for (size_t part = 0; part < TRACING_DATA_PARTS - (size_t)!strcmp(data->version, "0.5");
	     part++)
		tracing_data_read_part(data, part, input);
	contents->has_data = data->texts[TEXT_HEADER_PAGE].len &&
			     data->is_big_endian == contents->abi.big_endian;
}

/* From a value of --mmap-pages: a count of pages, or a size with a unit. 0 if it is neither. */
static uint64_t parse_ring_size(const char *text)
{
	static const char units[] = "BKMG";
	uint64_t count;

	if (!parse_digits(&text, 10, &count) || count > UINT32_MAX)
		return 0;
	if (!*text || *text == ',')
		return count * PERF_MIN_RING_SIZE;
	return strchr(units, *text) ? count << 10 * (strchr(units, *text) - units) : 0;
}

/*
 * A lower bound on the size of perf's rings, from its command line. A word may be the workload's
 * and not perf's, so anything before "--" that could be -m or --mmap-pages only ever lowers the
 * bound.
 */
static uint64_t find_least_ring_size(struct input words)
{
	uint64_t size = PERF_DEFAULT_RING_SIZE;
	bool is_value = false;

	for (uint32_t count = input_integer(&words, 4); count && !words.fault; count--) {
		struct input word = input_take(&words, input_integer(&words, 4));
		const char *value = NULL;
		char text[32] = "";

		input_read(&word, text, MIN(sizeof(text) - 1, word.end - word.at));
		if (!strcmp(text, "--"))
			break;
		if (is_value)
			value = text;
		else if (skip_prefix(text, "--mmap-f"))
			continue;
		else if (skip_prefix(text, "--mm"))
			value = strchr(text, '=') ? strchr(text, '=') + 1 : "";
		else if (*text == '-' && text[1] != '-' && strchr(text, 'm'))
			value = strchr(text, 'm') + 1;
		is_value = value && !*value;
		if (value && *value)
			size = MIN(size, parse_ring_size(value));
	}
	return words.fault ? 0 : size;
}

static void read_feature(struct parser *parser, uint64_t feature, struct input *input)
{
	struct perf_contents *contents = parser->contents;

	if (feature == PERF_FEATURE_TRACING_DATA) {
		read_tracing_data(parser, input);
	} else if (feature == PERF_FEATURE_ARCHITECTURE) {
		input_integer(input, 4);
		input_string(input, contents->machine, sizeof(contents->machine));
	} else if (feature == PERF_FEATURE_CLOCK_DATA &&
		   input_integer(input, 4) == PERF_CLOCK_DATA_VERSION) {
		input_integer(input, 4);
		contents->wall_offset = input_integer(input, 8);
		contents->wall_offset -= input_integer(input, 8);
		contents->has_wall_offset = !input->fault;
	} else if (feature == PERF_FEATURE_COMMAND_LINE) {
		contents->least_ring_size = find_least_ring_size(*input);
	} else if (feature == PERF_FEATURE_DIRECTORY) {
		parser->fault =
			"perf record --threads made it in parts: join them with perf inject -i DIR -o FILE";
	}
	contents->damage = contents->damage ?: input->fault;
}

static void read_id_index(struct perf_events *events, struct input *input)
{
	for (uint64_t count = input_integer(input, 8); count && !input->fault; count--) {
		struct input entry = input_take(input, ID_INDEX_ENTRY_SIZE);
		struct perf_id *id = perf_events_find_id(events, input_integer(&entry, 8));

		input_integer(&entry, 8);
		if (id && !entry.fault)
			id->cpu = input_integer(&entry, 8);
	}
}

static size_t take_records(struct parser *parser, struct bytes window, struct input *rest);

/* A record may begin in one of these and end in the next. NOLINTNEXTLINE(misc-no-recursion) */
static void take_compressed(struct parser *parser, struct bytes packed)
{
	struct buf *inflated = &parser->inflated;

	if (!HAVE_ZSTD)
		parser->fault = "it is compressed, and this build has no libzstd: use perf inject";
	for (size_t made = 1; !has_stopped(parser) && (packed.len || made);) {
		size_t before = inflated->len, taken;

		if (!inflater_go_on(&parser->inflater, &packed, WINDOW_SIZE, inflated))
			parser->ending = "its compressed data is damaged";
		if (inflated->failed) {
			parser->err = -ENOMEM;
			return;
		}
		made = inflated->len - before;
		parser->inflated_size += made;
		if (parser->inflated_size / MAX_EXPANSION > parser->file.end)
			parser->fault = "it expands over 1024 times, which no real one does";
		taken = take_records(
			parser, (struct bytes){ (uint8_t *)inflated->data, inflated->len }, NULL);
		inflated->len -= taken;
		memmove(inflated->data, inflated->data + taken, inflated->len);
	}
}

/* Some are followed by data that their size leaves out. Returns how much of @after that is. */
/* NOLINTNEXTLINE(misc-no-recursion): compressed data holds none of these */
static uint64_t take_own_record(struct parser *parser, uint32_t type, struct bytes body,
				struct input after)
{
	const struct buf memory = { (char *)body.data, .len = body.len };
	struct input input = { -1, &memory, after.abi, .end = body.len }, data;
	struct perf_events *events = &parser->contents->events;
	uint64_t size;

	switch (type) {
	case PERF_OWN_ATTRIBUTE:
		if (events->sorted_ids)
			parser->ending = "an event is described after the records have begun";
		perf_events_add(events, &input);
		perf_events_add_ids(events, &input);
		parser->fault = input.fault;
		return 0;
	case PERF_OWN_FEATURE:
		read_feature(parser, input_integer(&input, 8), &input);
		return 0;
	case PERF_OWN_ID_INDEX:
		read_id_index(events, &input);
		return 0;
	case PERF_OWN_COMPRESSED:
	case PERF_OWN_COMPRESSED_PADDED:
		data = input_take(&input, type == PERF_OWN_COMPRESSED ? body.len :
									input_integer(&input, 8));
		parser->ending = data.fault;
		take_compressed(parser, (struct bytes){ body.data + data.at, data.end - data.at });
		return 0;
	case PERF_OWN_TRACING_DATA:
	case PERF_OWN_AUXTRACE:
		size = input_integer(&input, type == PERF_OWN_AUXTRACE ? 8 : 4);
		data = input_take(&after, size);
		parser->ending = data.fault;
		if (type == PERF_OWN_TRACING_DATA)
			read_feature(parser, PERF_FEATURE_TRACING_DATA, &data);
		return data.fault ? 0 : size;
	default:
		return 0;
	}
}

/*
 * Takes the whole records that start @window, and returns their size, which can be more than it
 * has. @rest is the file from there on, or NULL if they were compressed.
 */
/* NOLINTNEXTLINE(misc-no-recursion) */
static size_t take_records(struct parser *parser, struct bytes window, struct input *rest)
{
	const struct abi abi = parser->contents->abi;
	uint64_t at = 0;

	while (!has_stopped(parser) && at + sizeof(struct perf_event_header) <= window.len) {
		const uint8_t *record = window.data + at;
		struct perf_event_header header = { load_u32(abi, record),
						    load_u16(abi, record + 4),
						    load_u16(abi, record + 6) };
		struct bytes body = { record + sizeof(header), header.size - sizeof(header) };

		if (unlikely(header.size < sizeof(header)))
			parser->ending = "a record has an impossible size";
		if (unlikely(parser->ending || at + header.size > window.len))
			break;
		at += header.size;
		if (likely(header.type < PERF_OWN_FIRST))
			parser->err = intake_record(parser->intake, header, body);
		else if (rest)
			at += take_own_record(parser, header.type, body,
					      input_at(rest, rest->at + at));
	}
	if (rest)
		input_take(rest, at);
	return at;
}

static void read_records(struct parser *parser, struct input records)
{
	auto_free uint8_t *window = malloc(WINDOW_SIZE);

	if (!window)
		parser->err = -ENOMEM;
	while (!has_stopped(parser) && records.at < records.end) {
		ssize_t len = file_read_at(records.fd, window,
					   MIN(WINDOW_SIZE, records.end - records.at), records.at);
		uint64_t before = records.at;

		if (len < 0)
			parser->err = (int)len;
		else
			take_records(parser, (struct bytes){ window, len }, &records);
		if (records.at == before)
			break;
	}
	if (records.at < records.end || parser->inflated.len)
		parser->ending = parser->ending ?: "it is truncated";
}

/* Takes an offset and a size off @table. */
static struct input take_section(const struct parser *parser, struct input *table)
{
	struct input from = input_at(&parser->file, input_integer(table, 8));
	uint64_t size = input_integer(table, 8);

	return table->fault ? *table : input_take(&from, size);
}

static void read_attributes(struct parser *parser, struct input attributes, uint64_t entry_size)
{
	if (entry_size <= PERF_SECTION_SIZE)
		input_fail(&attributes, "its events have an impossible size");
	while (attributes.at < attributes.end) {
		struct input attribute = input_take(&attributes, entry_size - PERF_SECTION_SIZE);
		struct input ids = take_section(parser, &attributes);

		perf_events_add(&parser->contents->events, &attribute);
		if (!attribute.fault)
			perf_events_add_ids(&parser->contents->events, &ids);
		if (attribute.fault || ids.fault)
			input_fail(&attributes, attribute.fault ?: ids.fault);
	}
	parser->fault = attributes.fault;
}

/*
 * The bitmap is of longs. Those that we know are all in its first 32 bits, and some are always set.
 */
static void read_features(struct parser *parser, uint64_t first_word, struct input table)
{
	uint32_t features = (uint32_t)first_word;

	if (parser->contents->abi.big_endian && !(features & 1U << PERF_FEATURE_ARCHITECTURE) &&
	    first_word >> 32 & 1U << PERF_FEATURE_ARCHITECTURE)
		features = first_word >> 32;
	for (uint32_t feature = 0; feature < 32 && !parser->fault; feature++) {
		struct input section;

		if (!(features >> feature & 1))
			continue;
		section = take_section(parser, &table);
		read_feature(parser, feature, &section);
	}
}

static void read_file_format(struct parser *parser, struct input *header)
{
	uint64_t entry_size = input_integer(header, 8);
	struct input attributes = take_section(parser, header);
	struct input records = input_at(&parser->file, input_integer(header, 8));
	uint64_t size = input_integer(header, 8), features;
	/* perf writes the size last, so it is 0 if perf was killed. */
	bool is_whole = size && size <= records.end - records.at;

	input_take(header, PERF_SECTION_SIZE);
	features = input_integer(header, 8);
	read_attributes(parser, header->fault ? *header : attributes, entry_size);
	if (is_whole) {
		records.end = records.at + size;
		read_features(parser, features, input_at(&parser->file, records.end));
	}
	read_records(parser, records);
	if (!is_whole)
		parser->ending = size ? "it is truncated" : "perf did not finish writing it";
}

static int explain(const struct parser *parser, int err, struct error *error)
{
	if (parser->fault)
		return fail(error, -EINVAL, "%s", parser->fault);
	if (err == -E2BIG)
		return fail(
			error, err,
			"over 256 MiB of one CPU's samples overlap in time: record with a smaller -m");
	return err ? fail_errno(error, err, "cannot sort its samples in %s",
				file_temporary_directory()) :
		     0;
}

int perf_parse(int fd, struct perf_contents *contents, struct error *error)
{
	struct parser parser = { contents, { .fd = fd }, .intake = intake_create(contents) };
	struct input header;
	struct stat info;
	int err;

	contents->tasks = task_store_create(TASK_STORE_SAVED_LIMIT, 0);
	if (!parser.intake || !contents->tasks) {
		intake_destroy(parser.intake);
		return fail_no_memory(error);
	}
	parser.file.end = fstat(fd, &info) ? 0 : info.st_size;
	header = parser.file;
	contents->abi.big_endian = input_integer(&header, 8) != PERF_MAGIC;
	header.abi = parser.file.abi = contents->abi;
	if (input_integer(&header, 8) == PERF_PIPE_HEADER_SIZE)
		read_records(&parser, header);
	else
		read_file_format(&parser, &header);
	contents->damage = parser.ending ?: contents->damage;

	err = parser.err;
	if (!err && !parser.fault) {
		err = intake_finish(parser.intake, parser.ending);
		if (!err)
			err = sorter_finish(&contents->sorter);
	}
	intake_destroy(parser.intake);
	inflater_deinit(&parser.inflater);
	buf_deinit(&parser.inflated);
	return explain(&parser, err, error);
}

void perf_contents_deinit(struct perf_contents *contents)
{
	perf_events_deinit(&contents->events);
	task_store_unref(contents->tasks);
	perf_switches_deinit(&contents->switches);
	sorter_deinit(&contents->sorter);
	tracing_data_deinit(&contents->data);
}
