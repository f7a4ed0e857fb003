/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What a reader hands out: events and gaps in order, with references to their blocks. */
#pragma once

#include "block/block.h"
#include "decode/address_book.h"

struct item {
	const struct block *block;
	const struct entry *entry;
};

/* All zeroes is an empty batch. */
struct batch {
	struct item *items;
	size_t count;
	size_t capacity;
	struct buf blocks;	   /* of struct block *, each a reference */
	struct address_book *book; /* a reference: what to print the items with */
	uint64_t source_id;	   /* for positions */
};

/* Drops the items and references, and keeps the memory. */
void batch_clear(struct batch *batch);
void batch_deinit(struct batch *batch);
