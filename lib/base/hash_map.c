// SPDX-License-Identifier: LGPL-2.1-or-later
#include "base/hash_map.h"

#include <errno.h>

#include "base/util.h"

/* uthash's own takes a byte at a time, which is slow for names of functions. */
static unsigned int hash_key(const uint8_t *key, size_t len)
{
	uint64_t hash = len, word;

	for (; len > sizeof(word); len -= sizeof(word), key += sizeof(word)) {
		memcpy(&word, key, sizeof(word));
		hash = (hash ^ word) * HASH_MULTIPLIER;
		hash ^= hash >> 29;
	}
	for (word = 0; len; len--)
		word = word << 8 | key[len - 1];
	hash = (hash ^ word) * HASH_MULTIPLIER;
	return (hash ^ hash >> 32) * HASH_MULTIPLIER >> 32;
}

#undef HASH_FUNCTION
#define HASH_FUNCTION(key, len, ret) ((ret) = hash_key((const uint8_t *)(key), len))

void hash_map_clear(struct hash_map *map, void (*destroy)(void *item))
{
	struct hash_link *link = map->oldest;

	HASH_CLEAR(hh, map->oldest);
	for (struct hash_link *next; link && destroy; link = next) {
		next = link->hh.next;
		destroy(link);
	}
}

void *hash_map_find(const struct hash_map *map, const void *key, size_t key_len)
{
	struct hash_link *link;

	HASH_FIND(hh, map->oldest, key, key_len, link);
	return link;
}

int hash_map_add(struct hash_map *map, struct hash_link *link, const void *key, size_t key_len)
{
	HASH_ADD_KEYPTR(hh, map->oldest, key, key_len, link);
	return link->hh.tbl ? 0 : -ENOMEM;
}

void hash_map_remove(struct hash_map *map, struct hash_link *link)
{
	HASH_DEL(map->oldest, link);
}
