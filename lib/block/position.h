/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Names one event for as long as its source is open, whether or not it has left the ring yet. */
#pragma once

#include "block/batch.h"

#define POSITION_TEXT_SIZE 104

/* The fields are in the order that a merge sorts by. */
struct position {
	uint32_t era;
	uint64_t time;
	uint32_t cpu;
	uint64_t rank; /* odd for an event; the gaps just before it have one less */
};

#define POSITION_LAST ((struct position){ UINT32_MAX, UINT64_MAX, UINT32_MAX, UINT64_MAX })

static inline struct position position_of(struct item item)
{
	return (struct position){ item.block->origin.era, item.entry->time, item.block->origin.cpu,
				  2 * block_ordinal(item.block, item.entry) +
					  !entry_is_gap(item.entry) };
}

static inline struct position block_last_position(const struct block *block)
{
	return position_of((struct item){ block, &block->entries[block->entry_count - 1] });
}

/* Negative, zero or positive, as @a is before, at or after @b. */
int position_compare(struct position a, struct position b);

/* Sets @block's first_ordinal, given the position of the CPU's entry before it. */
void block_continue_from(struct block *block, struct position previous);

/* Writes a token of hex digits and dashes, with no NUL, and returns its end. */
char *position_put(char *to, uint64_t source_id, struct position position);
bool position_parse(const char *text, uint64_t *source_id, struct position *ret);
