/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A key is its cells, packed: for each, its length and then its bytes. A stack has its frames' ids.
 */
#pragma once

#include "summary/frame_names.h"
#include "summary/grouping.h"
#include "summary/key_table.h"

/* Appends the cell that @event has in @column, which @reader reads. */
enum cell_kind cell_pack(const struct column *column, struct column_reader *reader,
			 struct item event, struct frame_names *names, struct buf *key);

/*
 * Makes the hash of @key depend on its frames' names and not their ids, so that equal keys have
 * equal hashes in any table, even of another trace. @room is scratch space.
 */
int cells_rehash(struct key *key, const struct frame_names *names, struct buf *room);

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
