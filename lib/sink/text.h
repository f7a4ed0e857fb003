/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The parts of a trace_pipe line, for the formats that are made of them. */
#pragma once

#include "sink/format.h"

#define TASK_CACHE_SIZE 32

struct task_prefix {
	const struct task *task;
	uint8_t len;
	char text[119];
};

/* What consecutive lines have in common. Zeroed but for @symtab, it lasts for one batch. */
struct prefix_cache {
	struct symtab *symtab;
	struct task_prefix tasks[TASK_CACHE_SIZE];
	uint64_t second_start; /* in nanoseconds */
	uint8_t second_len;
	char second[47];
	bool forces_seconds; /* print any clock as if it counted nanoseconds */
};

#define PREFETCH_DISTANCE 16

/* Asks for the record of an item soon to come. @left counts the items from @item on. */
static inline void prefetch_ahead(const struct item *item, size_t left)
{
	if (left > 2 * PREFETCH_DISTANCE) {
		const struct item *soon = item + PREFETCH_DISTANCE;

		__builtin_prefetch(item[2 * PREFETCH_DISTANCE].entry);
		__builtin_prefetch(soon->block->data + soon->entry->offset);
	}
}

/* From the task's name to the ": " after the time. */
void text_add_prefix(struct prefix_cache *cache, struct item item, struct buf *out);

/* A gap's line, with its newline. */
void text_add_gap(struct item item, struct buf *out);
