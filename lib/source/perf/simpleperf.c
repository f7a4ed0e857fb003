// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/perf/simpleperf.h"

#include <limits.h>

#include "base/parse.h"
#include "source/saved/tracing_data.h"

#define META_INFO_MAX_SIZE MIB
#define MAX_NAMED_EVENTS 1024

enum {
	WIRE_VARINT = 0,
	WIRE_FIXED_64 = 1,
	WIRE_BYTES = 2,
	WIRE_FIXED_32 = 5
};

/* The fields of its messages. */
enum {
	FILE_PATH = 1,
	FILE_KIND,
	FILE_CODE_ADDRESS,
	FILE_SYMBOL,
	FILE_DEX,
	FILE_ELF,
	FILE_MODULE
};
enum {
	SYMBOL_ADDRESS = 1,
	SYMBOL_SIZE,
	SYMBOL_NAME
};
enum {
	DETAILS_CODE_OFFSET = 1
};

struct stated_file {
	char path[PATH_MAX];
	struct stated_symbols symbols;
};

/* Takes a string off @input, which is in memory, and returns it without its NUL. */
static struct input take_string(struct input *input)
{
	const char *start = input->memory->data + input->at;
	struct input string = input_take(input, strnlen(start, input->end - input->at));

	input_take(input, 1);
	return string;
}

static bool add_symbol(struct stated_symbols *symbols, uint64_t address, uint32_t size,
		       struct input name)
{
	return stated_symbols_add(
		symbols, address, size,
		(struct bytes){ (uint8_t *)name.memory->data + name.at, name.end - name.at });
}

static void read_plain_file(struct input *input, struct stated_file *file)
{
	struct stated_symbols *symbols = &file->symbols;
	struct input path = take_string(input);

	input_text(&path, file->path, sizeof(file->path));
	symbols->kind = input_integer(input, 4);
	symbols->code_address = input_integer(input, 8);
	for (uint32_t count = input_integer(input, 4); count && !input->fault; count--) {
		uint64_t address = input_integer(input, 8);
		uint32_t size = input_integer(input, 4);

		if (!add_symbol(symbols, address, size, take_string(input)))
			input_fail(input, "out of memory");
	}
	if (symbols->kind != PROGRAM_DEX && input->at < input->end)
		symbols->code_offset = input_integer(input, 8);
}

static uint64_t take_varint(struct input *input)
{
	uint64_t value = 0;

	for (unsigned int shift = 0; shift < 64; shift += 7) {
		uint64_t byte = input_integer(input, 1);

		value |= (byte & 0x7f) << shift;
		if (!(byte & 0x80))
			break;
	}
	return value;
}

struct message_field {
	uint64_t number;
	uint64_t value;
	struct input bytes;
};

static bool take_field(struct input *message, struct message_field *ret)
{
	uint64_t tag;

	if (message->at == message->end)
		return false;
	tag = take_varint(message);
	*ret = (struct message_field){ tag >> 3, .bytes = input_take(message, 0) };
	if ((tag & 7) == WIRE_VARINT)
		ret->value = take_varint(message);
	else if ((tag & 7) == WIRE_BYTES)
		ret->bytes = input_take(message, take_varint(message));
	else if ((tag & 7) == WIRE_FIXED_64 || (tag & 7) == WIRE_FIXED_32)
		ret->value = input_integer(message, (tag & 7) == WIRE_FIXED_64 ? 8 : 4);
	else
		input_fail(message, "its table of symbols is damaged");
	return !message->fault;
}

/* The last one with @number. A message leaves out a field that is 0 or empty. */
static struct message_field find_field(struct input message, uint64_t number)
{
	struct message_field found = { .bytes = input_take(&message, 0) };

	for (struct message_field field; take_field(&message, &field);)
		if (field.number == number)
			found = field;
	return found;
}

static void read_protobuf_file(struct input *input, struct stated_file *file)
{
	struct stated_symbols *symbols = &file->symbols;

	for (struct message_field field; take_field(input, &field);) {
		if (field.number == FILE_PATH)
			input_text(&field.bytes, file->path, sizeof(file->path));
		else if (field.number == FILE_KIND)
			symbols->kind = field.value;
		else if (field.number == FILE_CODE_ADDRESS)
			symbols->code_address = field.value;
		else if (field.number == FILE_ELF || field.number == FILE_MODULE)
			symbols->code_offset = find_field(field.bytes, DETAILS_CODE_OFFSET).value;
		else if (field.number == FILE_SYMBOL &&
			 !add_symbol(symbols, find_field(field.bytes, SYMBOL_ADDRESS).value,
				     find_field(field.bytes, SYMBOL_SIZE).value,
				     find_field(field.bytes, SYMBOL_NAME).bytes))
			input_fail(input, "out of memory");
	}
}

static void read_file(struct perf_programs *programs, bool is_protobuf, struct input *input)
{
	struct stated_file file = { .symbols.code_offset = OFFSET_UNKNOWN };
	struct stated_symbols *symbols = &file.symbols;

	(is_protobuf ? read_protobuf_file : read_plain_file)(input, &file);
	if (!input->fault && symbols->count) {
		struct perf_program *program = perf_programs_add(programs, file.path);

		stated_symbols_sort(symbols);
		if (program)
			SWAP(program->symbols, *symbols);
		else
			input_fail(input, "out of memory");
	}
	stated_symbols_deinit(symbols);
}

void simpleperf_read_files(struct perf_programs *programs, bool is_protobuf, struct input *input)
{
	auto_buf struct buf bytes = { 0 };

	programs->is_of_simpleperf = true;
	while (input->at < input->end) {
		struct input file;

		buf_clear(&bytes);
		input_sized(input, 4, METADATA_MAX_SIZE, &bytes);
		if (input->fault)
			return;
		file = (struct input){ -1, &bytes, input->abi, .end = bytes.len };
		read_file(programs, is_protobuf, &file);
		if (file.fault)
			input_fail(input, file.fault);
	}
}

/* A line is NAME,TYPE,CONFIG. */
static int name_events(const struct perf_events *events, struct perf_names *names, char *line)
{
	const char *numbers = strchr(line, ',');
	uint64_t type, config;
	int err = 0;

	if (!numbers)
		return 0;
	line[numbers++ - line] = '\0';
	if (!parse_digits(&numbers, 10, &type) || *numbers != ',' ||
	    !parse_number(numbers + 1, &config))
		return 0;
	for (size_t i = 0; i < MIN(events->count, MAX_NAMED_EVENTS) && !err; i++) {
		const struct perf_event *event = &events->items[i];

		if (event->type == type && event->config == config && !perf_event_is_generic(event))
			err = perf_names_set(names, i, line);
	}
	return err;
}

void simpleperf_read_names(const struct perf_events *events, struct perf_names *names,
			   struct input *input)
{
	static const char key[] = "event_type_info";
	auto_buf struct buf info = { 0 };
	char *lines;

	input_copy(input, META_INFO_MAX_SIZE, &info);
	lines = info.len ? memmem(info.data, info.len, key, sizeof(key)) : NULL;
	if (!lines)
		return;
	lines += sizeof(key);
	for (size_t count = 0; lines && count < MAX_NAMED_EVENTS; count++)
		if (name_events(events, names, strsep(&lines, "\n")))
			input_fail(input, "out of memory");
}
