/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The rows that have been asked for, by object and offset, and so for every process at once. Many
 * addresses have equal rows, which are kept once. At either limit it starts again. For one thread.
 */
#pragma once

#include "program/cfi.h"

#define CFI_CACHE_MAX_ADDRESSES (1U << 19)
#define CFI_CACHE_MAX_ROWS (1U << 14)

/* All zeroes is an empty cache. */
struct cfi_cache {
	struct cfi_slot *slots;
	size_t slot_count; /* a power of two, and at least twice @address_count */
	size_t address_count;
	ARRAY(struct cfi_row *) rows;
	struct hash_map rows_by_content;
};

void cfi_cache_clear(struct cfi_cache *cache);

/* The row lasts until the next call. All objects are of one table. NULL if out of memory. */
const struct cfi_row *cfi_cache_find(struct cfi_cache *cache, struct object *object,
				     uint64_t offset);
