// SPDX-License-Identifier: LGPL-2.1-or-later
/* The "tracing data" that starts a trace.dat, and that perf carries, as it is read. */
#pragma once

#include "source/saved/input.h"
#include "source/saved/saved.h"

#define TRACING_DATA_MAGIC "\x17\x08\x44tracing"
#define TRACING_DATA_VERSION_SIZE 16
#define TRACING_DATA_PARTS 6
#define METADATA_MAX_SIZE (256 * MIB)

/*
 * libtraceevent takes only an identifier as an event's name. So sample:cpu-clock is stored as the
 * event cpu_clock of a system whose name is this and then its own.
 */
#define COUNTER_SYSTEM_PREFIX SAMPLE_SYSTEM "."

/* Where an export can have no kallsyms, its notes have the lines of that after this. */
#define EXPORTED_SYMBOL_PREFIX "# symbol "

/* All zeroes is an empty one. */
struct tracing_data {
	char version[TRACING_DATA_VERSION_SIZE];
	bool is_big_endian;
	uint32_t page_size;
	struct buf texts[TEXT_COUNT];
	struct buf formats; /* each is its system and its text, both with a NUL */
	size_t format_count;
};

void tracing_data_deinit(struct tracing_data *data);

/* From the magic to the size of a page. It tells @input its byte order. */
void tracing_data_read_head(struct tracing_data *data, struct input *input);

/* The headers, ftrace's formats, the others, kallsyms, printk_formats, or saved_cmdlines. */
void tracing_data_read_part(struct tracing_data *data, size_t part, struct input *input);

int tracing_data_layout(const struct tracing_data *data, struct subbuf_layout *ret,
			struct error *error);

/* Whether it is one of our own exports. */
bool tracing_data_has_notes(const struct tracing_data *data);

/* Gives @saved, which has its root, the formats and whatever our notes say: objects too. */
int tracing_data_load(struct tracing_data *data, struct saved_source *saved, struct error *error);
