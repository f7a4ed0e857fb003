/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A place in one stream, within bounds, moving one way. */
#pragma once

#include "block/stack.h"
#include "query/resume.h"

/* All that changes as a cursor moves in a stream that ends. */
struct cursor_place {
	uint64_t number; /* of its block; going backward, one more than that */
	uint32_t done;	 /* how many of the block's entries within bounds it has passed */
	bool has_ended;
	bool owes_gaps;
};

struct numbered_block {
	struct block *block; /* a reference */
	uint64_t number;
};

struct cursor {
	struct cpu_stream *stream;
	struct bounds bounds;
	bool is_backward;
	struct cursor_place place;

	/* The gaps for what was asked for and is no longer held. */
	struct resume resume;
	struct block *owed_gaps;
	bool owes_them_last;
	struct block *postponed; /* a block of an endless stream that must come after those gaps */

	struct block *block; /* a reference, or NULL between blocks */
	const struct block_entry *entry;
	uint32_t left; /* entries to go in this block, with @entry */
	bool is_last_block;

	/* From cursor_look_ahead() on: the blocks that follow in time. */
	bool looks_ahead;
	bool has_seen_enough; /* no stack of the block's events can be beyond them */
	ARRAY(struct numbered_block) successors; /* at most STACK_MAX_DISTANCE */
	struct late_stacks late_stacks; /* a gap comes before a block that has any of these */
};

/* Even if it fails, deinit it. */
int cursor_init(struct cursor *cursor, struct cpu_stream *stream, struct bounds bounds,
		bool is_backward, struct resume resume);

void cursor_deinit(struct cursor *cursor);

/*
 * Takes the next block, for a cursor that has none and has not ended. It may still have none after
 * that: the block had nothing within bounds. -EAGAIN if the block is yet to come.
 */
int cursor_load(struct cursor *cursor);

/*
 * Finds successors of its block, until it has seen enough or there are no more. Bounds do not
 * apply.
 */
int cursor_look_ahead(struct cursor *cursor);

/* It does not take a reference. */
static inline struct successor cursor_successor(const struct cursor *cursor, size_t index)
{
	const struct numbered_block *successors = cursor->successors.items;

	return (struct successor){ index ? successors[index - 1].block : cursor->block,
				   successors[index].block };
}

/* Moves past @count entries, at most @left. After the last, it has no block. */
void cursor_advance(struct cursor *cursor, uint32_t count);

/* These are for a stream that ends. The first lets go of a block that can be had again. */
void cursor_rest(struct cursor *cursor);
void cursor_move_to(struct cursor *cursor, struct cursor_place place);
