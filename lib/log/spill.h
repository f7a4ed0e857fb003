/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The bytes that one open file holds until they are read. The first stay in memory, and the rest go
 * to an unlinked temporary file. One thread at a time changes a spill; after that, any may read it.
 */
#pragma once

#include "base/error_log.h"
#include "log/log.h"

/* Where some of them are. All zeroes is no bytes. */
struct extent {
	char *memory; /* NULL if they are on disk */
	uint64_t offset;
	size_t size;
};

enum spill_use {
	SPILL_IN_MEMORY, /* it stays within frozen_max=, or fails with -ENOMEM */
	SPILL_FINAL,
	SPILL_INTERIM, /* it leaves half of the room for the text that will be made from it */
};

struct spill;

/* Gives one reference, or NULL if out of memory. @log is told why it has become full. */
struct spill *spill_create(struct store *store, enum spill_use use, struct error_log *log);
struct spill *spill_ref(struct spill *spill);
void spill_unref(struct spill *spill);

/*
 * A spill that may use the disk takes the bytes even when it has no room, so that nothing is
 * missing from the middle. It is full from then on, and the caller must soon stop.
 */
int spill_add(struct spill *spill, const struct buf *bytes, struct extent *ret,
	      struct error *error);
/* Any thread may ask at any time. */
bool spill_is_full(const struct spill *spill);

int spill_read(const struct spill *spill, const struct extent *extent, size_t skip, void *to,
	       size_t size);

/* Makes the room of @extent free for others. */
void spill_drop(struct spill *spill, struct extent *extent);

/* For an extent that goes with its spill, which then gives all the room back at once. */
static inline void extent_deinit(struct extent *extent)
{
	free(extent->memory);
}
