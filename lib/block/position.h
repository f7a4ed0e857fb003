/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Names one event for as long as its source is open, whether or not it has left the ring yet. */
#pragma once

#include "base/array.h"
#include "block/block.h"

/* The fields are in the order that a merge sorts by. */
struct position {
	uint32_t clock_epoch;
	uint64_t time;
	uint32_t stream_id;
	uint64_t seq;
};

struct positions {
	ARRAY_OF(struct position);
};

#define POSITION_LAST ((struct position){ UINT32_MAX, UINT64_MAX, UINT32_MAX, UINT64_MAX })

static inline struct position block_position(const struct block *block,
					     const struct block_entry *entry)
{
	return (struct position){ block->origin.clock_epoch, entry->time,
				  origin_stream_id(&block->origin), block_seq(block, entry) };
}

static inline struct position block_last_position(const struct block *block)
{
	return block_position(block, &block->entries[block->entry_count - 1]);
}

/* Negative, zero or positive, as @a is before, at or after @b. */
int position_compare(struct position a, struct position b);

/* How many of @block's entries are before @position, or with @or_at, not after it. */
uint32_t block_count_before(const struct block *block, struct position position, bool or_at);

/* The `pos` that a user is given, and hands back in after=. */
struct token {
	uint64_t source_id;
	struct position position;
	uint32_t tag; /* if not 0, the file went on with loss records; see source/file_ends.h */
};

#define TOKEN_TEXT_SIZE 104

/* Writes hex digits and dashes, with no NUL, and returns their end. */
char *token_put(char *to, const struct token *token);
size_t token_len(const struct token *token);

/* -EINVAL if it is no token; -ESTALE if it is one of another source, or another release. */
int token_parse(const char *text, uint64_t source_id, struct token *ret);
