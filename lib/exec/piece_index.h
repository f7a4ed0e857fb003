/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Where each piece of a file ends, and the bookmarks from which a reader cuts them again. Once it
 * is complete it never changes, so several open files can share it.
 */
#pragma once

#include "query/reader.h"

struct piece_index {
	atomic_uint refs;
	ARRAY(uint64_t) ends; /* until it is complete, each piece's size */
	struct buf bookmarks;
	size_t bookmark_size;
	size_t bookmark_spacing; /* in pieces */
};

/* NULL if out of memory. */
struct piece_index *piece_index_create(size_t bookmark_size);
struct piece_index *piece_index_ref(struct piece_index *index);
void piece_index_unref(struct piece_index *index);

/* Before each piece is cut: notes where @reader is, if it is time for a bookmark. */
int piece_index_mark(struct piece_index *index, uint64_t number, const struct reader *reader);
void piece_index_complete(struct piece_index *index);

/* These need a complete index. */

uint64_t piece_index_start(const struct piece_index *index, uint64_t number);
/* The number of the piece that has @offset. */
uint64_t piece_index_find(const struct piece_index *index, uint64_t offset);

/*
 * @reader is about to cut piece @next. This moves it to the last bookmark at or before piece
 * @wanted, unless it is nearer already. Returns the piece that it will then cut.
 */
uint64_t piece_index_approach(const struct piece_index *index, struct reader *reader, uint64_t next,
			      uint64_t wanted);
