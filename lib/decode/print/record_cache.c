// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/print/record_cache.h"

static size_t words_for(size_t bytes)
{
	return (sizeof(struct cached_text) + bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t);
}

void record_cache_clear(struct record_cache *cache)
{
	memset(cache->slots, 0, sizeof(cache->slots));
	cache->used = 0;
}

void record_cache_add(struct record_cache *cache, struct cache_slot *vacancy,
		      const struct record *record, enum text_form form, const struct buf *out,
		      size_t start)
{
	size_t len = out->len - start, place = words_for(0) + cache->used;
	size_t words = words_for(record->size + len);
	struct cached_text *entry;

	if (out->failed || len > CACHED_TEXT_MAX || (record->type && record->type->needs_context))
		return;
	/* A full cache is emptied. The records that still recur soon come back. */
	if (place + words > CACHE_STORE_WORDS) {
		record_cache_clear(cache);
		return;
	}
	entry = (void *)&cache->store[place];
	*entry = (struct cached_text){ record->type, record->size, form, len };
	memcpy(mempcpy(entry->bytes, record->data, record->size), out->data + start, len);
	vacancy->place = place;
	cache->used += words;
}
