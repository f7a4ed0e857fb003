/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A map from keys of any bytes to items, over uthash. An item begins with a struct hash_link and
 * belongs to the caller, as does its key:
 *
 *	struct process { struct hash_link link; pid_t pid; };
 *
 *	err = hash_map_add(&map, &process->link, &process->pid, sizeof(pid_t));
 *	process = hash_map_find(&map, &pid, sizeof(pid_t));
 *
 * Keys are compared byte by byte, so one that is a struct must have no padding. Any number of
 * threads may read a map that none is changing.
 */
#pragma once

#define HASH_NONFATAL_OOM 1

#include <stdbool.h>
#include <uthash.h>

struct hash_link {
	UT_hash_handle hh;
};

/* All zeroes is an empty map. */
struct hash_map {
	struct hash_link *oldest;
};

/* Empties the map, and calls @destroy, which may be free() or NULL, on each item. */
void hash_map_clear(struct hash_map *map, void (*destroy)(void *item));

/* The item with this key, or NULL. */
void *hash_map_find(const struct hash_map *map, const void *key, size_t key_len);

/*
 * No other item may have @key, which is not copied and so is usually part of the item. Returns
 * -ENOMEM with the map as it was, and the item still the caller's to free.
 */
__attribute__((warn_unused_result)) int hash_map_add(struct hash_map *map, struct hash_link *link,
						     const void *key, size_t key_len);
void hash_map_remove(struct hash_map *map, struct hash_link *link);

static inline size_t hash_map_count(const struct hash_map *map)
{
	return HASH_COUNT(map->oldest);
}

/* The item that was added first, or NULL. */
static inline void *hash_map_oldest(const struct hash_map *map)
{
	return map->oldest;
}

static inline size_t hash_link_key_len(const struct hash_link *link)
{
	return link->hh.keylen;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares. */

/* @item points to each in turn, oldest first. The body may remove and free @item, but no other. */
#define hash_map_for_each(type, item, map)                                            \
	for (type *item = hash_map_oldest(map), *item##_next;                         \
	     item && (item##_next = ((const struct hash_link *)item)->hh.next, true); \
	     item = item##_next)

/* NOLINTEND(bugprone-macro-parentheses) */
