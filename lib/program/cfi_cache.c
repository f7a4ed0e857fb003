// SPDX-License-Identifier: LGPL-2.1-or-later
#include "program/cfi_cache.h"

#define FIRST_SLOT_COUNT 4096

/* Each frame of each sample looks one up, so they are in one array and not in a hash_map. */
struct cfi_slot {
	uint64_t offset;
	uint32_t object; /* 0 if the slot is free */
	uint32_t row;
};

struct kept_row {
	struct hash_link link;
	uint32_t index;
	struct cfi_row row;
};

void cfi_cache_clear(struct cfi_cache *cache)
{
	hash_map_clear(&cache->rows_by_content, free);
	array_deinit(&cache->rows);
	free(cache->slots);
	*cache = (struct cfi_cache){ 0 };
}

/* The slot that has this address, or the free one that would. */
static struct cfi_slot *find_slot(const struct cfi_cache *cache, uint32_t object, uint64_t offset)
{
	size_t i = (offset ^ (uint64_t)object << 28) * HASH_MULTIPLIER >> 40;

	for (;; i++) {
		struct cfi_slot *slot = &cache->slots[i & (cache->slot_count - 1)];

		if (!slot->object || (slot->object == object && slot->offset == offset))
			return slot;
	}
}

static bool grow(struct cfi_cache *cache)
{
	size_t old_count = cache->slot_count, count = MAX(old_count * 2, FIRST_SLOT_COUNT);
	auto_free struct cfi_slot *slots = calloc(count, sizeof(*slots));

	if (!slots)
		return false;
	SWAP(slots, cache->slots);
	cache->slot_count = count;
	for (size_t i = 0; i < old_count; i++)
		if (slots[i].object)
			*find_slot(cache, slots[i].object, slots[i].offset) = slots[i];
	return true;
}

static const struct kept_row *keep_row(struct cfi_cache *cache, const struct cfi_row *row)
{
	size_t size = offsetof(struct cfi_row, ops) + row->op_count * sizeof(*row->ops);
	const struct kept_row *equal = hash_map_find(&cache->rows_by_content, row, size);
	auto_free struct kept_row *kept = NULL;

	if (equal)
		return equal;
	kept = malloc(sizeof(*kept));
	if (!kept || !array_reserve(&cache->rows, 1))
		return NULL;
	kept->index = cache->rows.count;
	kept->row = *row;
	if (hash_map_add(&cache->rows_by_content, &kept->link, &kept->row, size))
		return NULL;
	array_put(&cache->rows, &kept->row);
	return take_ptr(kept);
}

static const struct cfi_row *add(struct cfi_cache *cache, struct object *object, uint64_t offset)
{
	const struct kept_row *kept;
	struct cfi_row row;

	if (cache->address_count == CFI_CACHE_MAX_ADDRESSES ||
	    cache->rows.count == CFI_CACHE_MAX_ROWS)
		cfi_cache_clear(cache);
	if ((!cache->slots || cache->address_count * 2 >= cache->slot_count) && !grow(cache))
		return NULL;
	cfi_read_row(object, offset, &row);
	kept = keep_row(cache, &row);
	if (!kept)
		return NULL;
	*find_slot(cache, object->id, offset) =
		(struct cfi_slot){ offset, object->id, kept->index };
	cache->address_count++;
	return &kept->row;
}

const struct cfi_row *cfi_cache_find(struct cfi_cache *cache, struct object *object,
				     uint64_t offset)
{
	const struct cfi_slot *slot = cache->slots ? find_slot(cache, object->id, offset) : NULL;

	if (likely(slot && slot->object))
		return cache->rows.items[slot->row];
	return add(cache, object, offset);
}
