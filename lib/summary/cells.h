/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A group's key is its cells, packed: for each, its length and then its bytes. Those of a stack are
 * its frames, packed likewise. A key has names and no pointers, so equal keys have equal bytes in
 * any table, even one of another trace.
 */
#pragma once

#include "summary/grouping.h"

/* Appends the cell that @event has in @column, which @reader reads. */
enum cell_kind cell_pack(const struct column *column, struct column_reader *reader,
			 struct item event, struct buf *key);

/* Gives the bytes of the cell at *@at, and moves on to the next. */
struct bytes cell_unpack(const char **at);

/* Takes the innermost frame off a stack's cell. Its name lacks the NUL, and it has no offset. */
struct stack_frame cell_unpack_frame(struct bytes *stack);

/* Orders two keys for ties. Each of @numbers has a bit for each cell that is a CELL_NUMBER. */
int cells_compare(const struct grouping *grouping, const char *a, uint32_t a_numbers, const char *b,
		  uint32_t b_numbers);
