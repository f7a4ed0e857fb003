/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The memory of blocks. Faulting in small pages would cost more than reading a ring does, and a
 * heap does not shrink around what is still in use. So all but the smallest blocks come from slabs
 * the size of a huge page. Freed memory is kept for reuse up to POOL_MAX_IDLE and a sixteenth of
 * what is in use; whoever frees more gives it back to the system. It is thread-safe.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "base/util.h"

#define POOL_MAX_IDLE (4 * MIB)

/* How much memory an allocation of @size takes. */
size_t pool_footprint(size_t size);

/* NULL if out of memory. */
void *pool_alloc(size_t size);
/* @size is what was asked for, or its footprint. */
void pool_free(void *memory, size_t size);

/*
 * While the pool is growing, clearing new memory is a quarter of the work of a drain or a copy,
 * both of which are serial. So another thread prepares the next slab.
 */
bool pool_is_growing(void);
void pool_grow_ahead(void);

/* Room for sub-buffers, which the blocks that are made of them can keep. */
struct pages {
	atomic_uint refs;
	size_t footprint;
	size_t size;
	uint8_t *bytes; /* followed by RECORD_SLACK */
};

/* Gives one reference, or NULL if out of memory. */
struct pages *pages_create(size_t size);
/* Gives up all but the first @size bytes. The caller has the only reference. */
void pages_trim(struct pages *pages, size_t size);
struct pages *pages_ref(struct pages *pages);
void pages_unref(struct pages *pages);
