/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A block with other records in the place of some. Its entries, numbers and tasks stay the same. */
#pragma once

#include "block/block.h"

struct new_record {
	uint32_t entry;
	uint32_t size; /* a multiple of 4 */
};

/* All zeroes is none. */
struct new_records {
	ARRAY(struct new_record) list; /* in the order of their entries */
	struct buf bytes;	       /* one after the other */
};

/* Whether the new records of @block, which has an event, may take @size bytes in all. */
bool block_has_room_for(const struct block *block, size_t size);

/*
 * @block is as a builder made it, or a light copy of that. Each slice
 * of the result fits a sub-buffer of @layout, if its records do. NULL if out of memory.
 */
struct block *block_rewrite(const struct block *block, const struct new_records *records,
			    const struct subbuf_layout *layout);
