/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A key is its cells, packed: for each, its length and then its bytes. As it is first packed, a
 * stack has its frames' names, so equal keys have equal hashes in any table, even of another trace.
 * A group's key is shortened: it keeps that hash, and has the frames' ids.
 */
#pragma once

#include "summary/frame_names.h"
#include "summary/grouping.h"
#include "summary/key_table.h"

struct shown_key {
	struct key key;
	uint32_t numbers; /* a bit for each cell that is a CELL_NUMBER */
};

/* Packs the key of @event into @room. There is one of @readers for each of its cells. */
int cells_pack(const struct grouping *grouping, struct column_reader *const *readers,
	       struct item event, struct buf *room, struct shown_key *ret);

/* Shortens @key, which then points into @room. */
int cells_shorten(struct key *key, const struct grouping *grouping, struct frame_names *names,
		  struct buf *room);

/* The rest are for shortened keys. */

/* Gives the bytes of the cell at *@at, and moves on to the next. */
struct bytes cell_unpack(const char **at);

static inline size_t cell_depth(struct bytes stack)
{
	return stack.len / sizeof(uint32_t);
}

/* The innermost is at 0. */
struct frame_name *cell_frame(struct bytes stack, size_t index, const struct frame_names *names);

/*
 * The footprint of the names in @key that no group uses yet. With @uses, it marks them as used.
 * Without, a name that is repeated counts each time.
 */
size_t cells_new_names(const struct key *key, const struct frame_names *names, bool uses);

/* Orders two keys for ties. Each of @numbers has a bit for each cell that is a CELL_NUMBER. */
int cells_compare(const struct grouping *grouping, const struct frame_names *names, const char *a,
		  uint32_t a_numbers, const char *b, uint32_t b_numbers);
