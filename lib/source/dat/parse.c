// SPDX-License-Identifier: LGPL-2.1-or-later
/* The layouts are those of trace-cmd.dat.v6(5) and trace-cmd.dat.v7(5). */
#include "source/dat/parse.h"

#include <sys/stat.h>
#include <sys/utsname.h>

#include "source/kernel/events_dir.h"

#define SECTION_COMPRESSED 1
#define LATENCY_TEXT "it holds a latency tracer's text, and no records: use trace-cmd report"
#define MAX_OPTIONS 65536
#define MAX_OPTION_SECTIONS 4096

struct parser {
	struct dat_header *header;
	struct inflater inflater;
	bool is_v7;
	uint32_t cpu_count;
	bool has_clock;
	size_t option_count;
	uint64_t sections[DAT_OPTION_MODULES + 1];
	bool has_latency_text;
};

static struct dat_buffer *add_buffer(struct parser *parser, struct input *input, const char *name)
{
	struct dat_header *header = parser->header;
	struct dat_buffer buffer = { .clock = trace_clock_parse(""),
				     .page_size = header->data.page_size };

	if (!*name && header->buffers.count)
		return &header->buffers.items[0];
	if (strchr(name, '/') || !strcmp(name, ".") || !strcmp(name, ".."))
		input_fail(input, "an instance has an impossible name");
	if (header->buffers.count > DAT_MAX_INSTANCES)
		input_fail(input, "it has over 1024 instances");
	strncpy(buffer.name, name, NAME_MAX);
	if (!input->fault && !array_add(&header->buffers, buffer))
		input_fail(input, "out of memory");
	return input->fault ? NULL : array_last(&header->buffers);
}

static int compare_cpus(const void *left, const void *right)
{
	const struct dat_cpu *a = left, *b = right;

	return (int)a->number - (int)b->number;
}

static void read_cpus(struct parser *parser, struct input *input, uint32_t count,
		      struct dat_buffer *buffer)
{
	struct cpu_set seen = { 0 };

	if (count > MAX_CPUS)
		input_fail(input, "it has over 8192 CPUs");
	buffer->cpus.count = 0;
	for (uint32_t i = 0; i < count && !input->fault; i++) {
		struct dat_cpu cpu = { .number = parser->is_v7 ? input_integer(input, 4) : i };

		cpu.offset = input_integer(input, 8);
		cpu.size = input_integer(input, 8);
		if (cpu.number >= MAX_CPUS)
			input_fail(input, "it has over 8192 CPUs");
		if (input->fault || cpu_set_has(&seen, cpu.number))
			continue;
		cpu_set_add(&seen, cpu.number);
		if (!array_add(&buffer->cpus, cpu))
			input_fail(input, "out of memory");
	}
	if (buffer->cpus.count)
		qsort(buffer->cpus.items, buffer->cpus.count, sizeof(struct dat_cpu), compare_cpus);
}

/* What follows the tag "flyrecord". */
static void read_v6_buffer(struct parser *parser, struct input *input, struct dat_buffer *buffer)
{
	auto_buf struct buf clock = { 0 };
	struct input rest;

	read_cpus(parser, input, parser->cpu_count, buffer);
	rest = *input;
	if (parser->has_clock)
		input_sized(&rest, 8, SMALL_TEXT_MAX_SIZE, &clock);
	if (clock.len)
		buffer->clock = trace_clock_parse(clock.data);
}

static void read_buffer_option(struct parser *parser, struct input *option)
{
	struct input data = input_at(&parser->header->file, input_integer(option, 8));
	char text[NAME_MAX + 1];
	struct dat_buffer *buffer;

	input_string(option, text, sizeof(text));
	buffer = option->fault ? NULL : add_buffer(parser, option, text);
	if (!buffer)
		return;
	if (!parser->is_v7) {
		buffer->v6_offset = data.at;
		return;
	}
	input_string(option, text, sizeof(text));
	buffer->clock = trace_clock_parse(text);
	buffer->page_size = input_integer(option, 4);
	read_cpus(parser, option, input_integer(option, 4), buffer);
	input_integer(&data, 2);
	buffer->is_compressed = input_integer(&data, 2) & SECTION_COMPRESSED;
}

static uint64_t read_number_text(struct input *option)
{
	char text[64] = "";

	input_read(option, text, MIN(sizeof(text) - 1, option->end - option->at));
	return strtoll(text, NULL, 0);
}

/* The machine is the last word, after the system, the host and the release. */
static void read_uname(struct dat_header *header, struct input *option)
{
	char text[sizeof(struct utsname)] = "";
	const char *space;

	input_read(option, text, MIN(sizeof(text) - 1, option->end - option->at));
	space = strrchr(text, ' ');
	if (space && strlen(space + 1) < sizeof(header->machine))
		memcpy(header->machine, space + 1, strlen(space));
}

/* An option that is unknown, or too short for what it should hold, is skipped. */
static void read_option(struct parser *parser, uint16_t id, struct input *option)
{
	struct dat_header *header = parser->header;

	switch (id) {
	case DAT_OPTION_DATE:
		header->times.offset += read_number_text(option) * USEC;
		header->times.is_wall = true;
		break;
	case DAT_OPTION_OFFSET:
		header->times.offset += read_number_text(option);
		break;
	case DAT_OPTION_CLOCK:
		parser->has_clock = true;
		break;
	case DAT_OPTION_UNAME:
		read_uname(header, option);
		break;
	case DAT_OPTION_TSC_TO_NS:
		dat_times_read_scale(&header->times, option);
		break;
	case DAT_OPTION_TIME_SHIFT:
		dat_times_read_shifts(&header->times, option);
		header->damage = header->damage ?: option->fault;
		break;
	case DAT_OPTION_LAST_BOOT:
		input_copy(option, MIB, &header->last_boots);
		buf_add_char(&header->last_boots, '\0');
		break;
	case DAT_OPTION_BUFFER_TEXT:
		parser->has_latency_text = true;
		break;
	case DAT_OPTION_BUFFER:
		read_buffer_option(parser, option);
		header->damage = header->damage ?: option->fault;
		break;
	case DAT_OPTION_HEADERS ... DAT_OPTION_CMDLINES:
	case DAT_OPTION_BTF:
	case DAT_OPTION_MODULES:
		parser->sections[id] = input_integer(option, 8) ?: parser->sections[id];
		break;
	default:
		break;
	}
}

/* Returns the offset of the next list, which only version 7 has. */
static uint64_t read_options(struct parser *parser, struct input *input)
{
	while (!input->fault) {
		uint16_t id = input_integer(input, 2);
		struct input option;

		if (id == DAT_OPTION_DONE && !parser->is_v7)
			break;
		option = input_take(input, input_integer(input, 4));
		if (id == DAT_OPTION_DONE)
			return input_integer(&option, 8);
		if (++parser->option_count > MAX_OPTIONS)
			input_fail(input, "it has over 65536 options");
		read_option(parser, id, &option);
	}
	return 0;
}

static void expect_data_tag(struct input *input, const char tag[DAT_TAG_SIZE])
{
	if (!memcmp(tag, "latency", strlen("latency")))
		input_fail(input, LATENCY_TEXT);
	else if (memcmp(tag, DAT_DATA_TAG, DAT_TAG_SIZE) != 0)
		input_fail(input, "it has no data where it should");
}

static void read_v6(struct parser *parser, struct input *input)
{
	struct dat_header *header = parser->header;
	char tag[DAT_TAG_SIZE];

	for (size_t part = 0; part < TRACING_DATA_PARTS; part++)
		tracing_data_read_part(&header->data, part, input);
	if (!input->fault && input->at == input->end)
		input_fail(input,
			   "it is metadata alone: add the raw files with trace-cmd restore -i");
	parser->cpu_count = input_integer(input, 4);
	input_read(input, tag, sizeof(tag));
	if (!memcmp(tag, DAT_OPTIONS_TAG, sizeof(tag))) {
		read_options(parser, input);
		input_read(input, tag, sizeof(tag));
	}
	expect_data_tag(input, tag);
	read_v6_buffer(parser, input, &header->buffers.items[0]);

	for (size_t i = 1; i < header->buffers.count; i++) {
		struct input data = input_at(&header->file, header->buffers.items[i].v6_offset);

		input_read(&data, tag, sizeof(tag));
		expect_data_tag(&data, tag);
		read_v6_buffer(parser, &data, &header->buffers.items[i]);
		header->damage = header->damage ?: data.fault;
	}
}

/* The content of the section at @offset. It is in @memory if it had to be inflated. */
static struct input open_section(struct parser *parser, uint64_t offset, uint16_t id,
				 struct buf *memory)
{
	struct input input = input_at(&parser->header->file, offset);
	bool is_right = input_integer(&input, 2) == id;
	uint16_t flags = input_integer(&input, 2);

	input_integer(&input, 4);
	if (!is_right)
		input_fail(&input, "a section is not where it should be");
	input = input_take(&input, input_integer(&input, 8));
	if (!(flags & SECTION_COMPRESSED))
		return input;
	input_inflate(&input, &parser->inflater, METADATA_MAX_SIZE, memory);
	return input.fault ? input : (struct input){ -1, memory, input.abi, .end = memory->len };
}

static void read_section(struct parser *parser, uint16_t id)
{
	struct dat_header *header = parser->header;
	auto_buf struct buf memory = { 0 };
	struct input section = open_section(parser, parser->sections[id], id, &memory);

	if (id <= DAT_OPTION_CMDLINES)
		tracing_data_read_part(&header->data, id - DAT_OPTION_HEADERS, &section);
	else
		input_copy(&section, METADATA_MAX_SIZE,
			   id == DAT_OPTION_BTF ? &header->btf : &header->modules);
	header->damage = header->damage ?: section.fault;
}

static void read_codec(struct input *input, enum codec *ret)
{
	char name[64], version[64];
	bool is_zlib;

	input_string(input, name, sizeof(name));
	input_string(input, version, sizeof(version));
	is_zlib = !strcmp(name, "zlib");
	*ret = is_zlib ? CODEC_ZLIB : CODEC_ZSTD;
	if (!strcmp(name, "none"))
		return;
	if (!is_zlib && strcmp(name, "zstd") != 0)
		input_fail(input,
			   "its compression is neither zstd nor zlib: use trace-cmd convert");
	else if (is_zlib && !HAVE_ZLIB)
		input_fail(input, "it is compressed, and this build has no zlib");
	else if (!is_zlib && !HAVE_ZSTD)
		input_fail(
			input,
			"it is compressed, and this build has no libzstd: use trace-cmd convert");
}

static void read_v7(struct parser *parser, struct input *input)
{
	struct dat_header *header = parser->header;
	uint64_t offset;

	read_codec(input, &header->file.codec);
	offset = input_integer(input, 8);
	/* Each list is further on than the last, so none is read twice. */
	for (uint64_t last = 0, count = 0; offset > last && count < MAX_OPTION_SECTIONS; count++) {
		auto_buf struct buf memory = { 0 };
		struct input options = open_section(parser, offset, DAT_OPTION_DONE, &memory);

		last = offset;
		offset = read_options(parser, &options);
		header->damage = header->damage ?: options.fault;
	}
	for (size_t id = 0; id < ARRAY_SIZE(parser->sections); id++)
		if (parser->sections[id])
			read_section(parser, id);
	if (parser->has_latency_text)
		header->damage = LATENCY_TEXT;
	/*
	 * The options that locate the data come last, so a truncated file may have no data that can
	 * be found.
	 */
	if (header->damage && header->buffers.count == 1 && !header->buffers.items[0].cpus.count)
		input_fail(input, header->damage);
}

const char *dat_parse(int fd, struct dat_header *header)
{
	struct parser parser = { .header = header };
	struct input input = { .fd = fd };
	struct stat info;

	input.end = fstat(fd, &info) ? 0 : info.st_size;
	tracing_data_read_head(&header->data, &input);
	header->file = input;

	parser.is_v7 = !strcmp(header->data.version, "7");
	if (!parser.is_v7 && strcmp(header->data.version, "6") != 0)
		input_fail(&input, "its version is neither 6 nor 7: use trace-cmd convert");
	if (add_buffer(&parser, &input, ""))
		(parser.is_v7 ? read_v7 : read_v6)(&parser, &input);
	inflater_deinit(&parser.inflater);
	return header->data.formats.failed || header->last_boots.failed ? "out of memory" :
									  input.fault;
}

void dat_header_deinit(struct dat_header *header)
{
	tracing_data_deinit(&header->data);
	for (size_t i = 0; i < header->buffers.count; i++)
		array_deinit(&header->buffers.items[i].cpus);
	array_deinit(&header->buffers);
	dat_times_deinit(&header->times);
	buf_deinit(&header->btf);
	buf_deinit(&header->last_boots);
	buf_deinit(&header->modules);
}
