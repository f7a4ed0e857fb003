// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/perf/features.h"

#include "base/parse.h"
#include "source/perf/simpleperf.h"

static void read_tracing_data(struct perf_contents *contents, struct input *input)
{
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

static void read_clock_data(struct perf_contents *contents, struct input *input)
{
	if (input_integer(input, 4) != PERF_CLOCK_DATA_VERSION)
		return;
	input_integer(input, 4);
	contents->wall_offset = input_integer(input, 8);
	contents->wall_offset -= input_integer(input, 8);
	contents->has_wall_offset = !input->fault;
}

static void read_sized_text(struct input *input, char *to, size_t size)
{
	struct input text = input_take(input, input_integer(input, 4));

	input_text(&text, to, size);
}

/* The events are in the order of their attributes. */
static void read_event_names(struct perf_contents *contents, struct input *input)
{
	uint32_t count = input_integer(input, 4), attribute_size = input_integer(input, 4);

	for (uint32_t event = 0; event < count && !input->fault; event++) {
		char name[PERF_NAME_SIZE];
		uint64_t id_count;

		input_take(input, attribute_size);
		id_count = input_integer(input, 4);
		read_sized_text(input, name, sizeof(name));
		input_take(input, id_count * sizeof(uint64_t));
		if (!input->fault && perf_names_set(&contents->names, event, name))
			input_fail(input, "its events have more names than there is room for");
	}
}

static void read_build_ids(struct perf_contents *contents, struct input *input)
{
	while (input->at < input->end) {
		uint16_t misc, size;
		struct input entry;

		input_integer(input, 4);
		misc = input_integer(input, 2);
		size = input_integer(input, 2);
		entry = input_take(input, size - sizeof(struct perf_event_header));
		perf_programs_read_build_id(&contents->programs, misc, &entry);
		if (entry.fault)
			input_fail(input, entry.fault);
	}
}

void perf_read_feature(struct perf_contents *contents, uint64_t feature, struct input *input)
{
	struct perf_kernel *kernel = &contents->kernel;

	switch (feature) {
	case PERF_FEATURE_TRACING_DATA:
		read_tracing_data(contents, input);
		break;
	case PERF_FEATURE_BUILD_IDS:
		read_build_ids(contents, input);
		break;
	case PERF_FEATURE_HOST_NAME:
		read_sized_text(input, kernel->host_name, sizeof(kernel->host_name));
		break;
	case PERF_FEATURE_RELEASE:
		read_sized_text(input, kernel->release, sizeof(kernel->release));
		break;
	case PERF_FEATURE_ARCHITECTURE:
		read_sized_text(input, contents->machine, sizeof(contents->machine));
		break;
	case PERF_FEATURE_COMMAND_LINE:
		contents->least_ring_size = find_least_ring_size(*input);
		break;
	case PERF_FEATURE_EVENT_NAMES:
		read_event_names(contents, input);
		break;
	case PERF_FEATURE_CLOCK_DATA:
		read_clock_data(contents, input);
		break;
	case SIMPLEPERF_FEATURE_FILES:
	case SIMPLEPERF_FEATURE_FILES_2:
		simpleperf_read_files(&contents->programs, feature == SIMPLEPERF_FEATURE_FILES_2,
				      input);
		break;
	case SIMPLEPERF_FEATURE_META_INFO:
		simpleperf_read_names(&contents->events, &contents->names, input);
		break;
	default:
		break;
	}
	contents->damage = contents->damage ?: input->fault;
}
