/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A hash table of things that have a string of bytes for a key. All zeroes is an empty table. */
#pragma once

#include <endian.h>

#include "base/arena.h"
#include "base/buf.h"

/* Its bytes are padded with zeroes to whole words, so that it is hashed and compared by words. */
struct key {
	const char *bytes;
	size_t size;
	uint64_t hash; /* the same on every machine and every run */
};

struct key_table {
	struct key **slots; /* each is the first member of something that the caller owns */
	size_t count;
	size_t capacity;
};

static inline uint64_t key_word(const char *bytes)
{
	uint64_t word;

	memcpy(&word, bytes, sizeof(word));
	return le64toh(word);
}

/* Pads what @buf has from @start on. Its bytes must show where they end. */
static inline void key_pad(struct buf *buf, size_t start)
{
	char *end = buf_reserve(buf, sizeof(uint64_t));

	if (likely(end)) {
		memset(end, 0, sizeof(uint64_t));
		buf->len += (start - buf->len) % sizeof(uint64_t);
	}
}

static inline struct key key_of(const char *bytes, size_t size)
{
	uint64_t hash = size;

	for (size_t at = 0; at < size; at += sizeof(hash)) {
		hash = (hash ^ key_word(bytes + at)) * HASH_MULTIPLIER;
		hash ^= hash >> 29;
	}
	hash *= HASH_MULTIPLIER;
	return (struct key){ bytes, size, hash ^ hash >> 32 };
}

static inline bool key_equals(const struct key *a, const struct key *b)
{
	if (a->hash != b->hash || a->size != b->size)
		return false;
	for (size_t at = 0; at < a->size; at += sizeof(uint64_t))
		if (key_word(a->bytes + at) != key_word(b->bytes + at))
			return false;
	return true;
}

static inline void *key_table_find(const struct key_table *table, const struct key *key)
{
	if (unlikely(!table->count))
		return NULL;
	for (size_t at = key->hash;; at++) {
		struct key *found = table->slots[at & (table->capacity - 1)];

		if (!found || key_equals(found, key))
			return found;
	}
}

/*
 * Adds something new of @size zeroed bytes, which starts with a copy of @key. It is one allocation,
 * for the caller to free. NULL if out of memory.
 */
void *key_table_create(struct key_table *table, const struct key *key, size_t size);

/* The same, with memory from @arena. */
void *key_table_create_in(struct key_table *table, struct arena *arena, const struct key *key,
			  size_t size);

/* Returns false if out of memory. */
bool key_table_add(struct key_table *table, struct key *key);

/* Empties it. Unless @destroy is NULL, it is called for each thing that was in it. */
void key_table_deinit(struct key_table *table, void (*destroy)(void *));
