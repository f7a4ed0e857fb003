/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The text of records that keep recurring, byte for byte, as those of a task in a loop do. A text
 * is kept only when its record is seen again, so one that never recurs costs little more than its
 * hash. All zeroes is an empty cache. One thread uses it at a time.
 */
#pragma once

#include "base/buf.h"
#include "decode/record.h"

#define CACHE_SLOT_BITS 12
#define CACHE_STORE_WORDS (256 * KIB / sizeof(uint64_t))
#define CACHED_RECORD_MIN 16 /* it is hashed and compared in steps of this size */
#define CACHED_RECORD_MAX 256
#define CACHED_TEXT_MAX 1024

/* One record may have a text in each form. */
enum text_form {
	FORM_LINE,
	FORM_JSON,
};

struct __attribute__((may_alias)) cached_text {
	const struct event_type *type;
	uint16_t size;
	uint16_t form;
	uint32_t len;
	char bytes[]; /* the record, and then the text */
};

struct cache_slot {
	uint16_t tag;	/* more of the hash of the record last seen here */
	uint16_t place; /* of its text in the store; 0 if it has none */
};

struct record_cache {
	struct cache_slot slots[1 << CACHE_SLOT_BITS];
	size_t used;
	uint64_t store[CACHE_STORE_WORDS + RECORD_SLACK / sizeof(uint64_t)];
};

struct cache_lookup {
	const char *text; /* NULL if it is not known; RECORD_SLACK bytes past it may be read */
	size_t len;
	struct cache_slot *vacancy; /* if not NULL, the text is worth a record_cache_add() */
};

static inline uint64_t word_at(const void *bytes, size_t offset)
{
	return load_u64((struct abi){ .big_endian = HOST_BIG_ENDIAN },
			(const char *)bytes + offset);
}

/* The last 16 bytes overlap those before them, so that nothing past the record is hashed. */
static inline uint64_t record_hash(const struct record *record, enum text_form form)
{
	size_t last = record->size - CACHED_RECORD_MIN;
	uint64_t even = word_at(record->data, last) + form, odd = word_at(record->data, last + 8);

	for (size_t at = 0; at < last; at += CACHED_RECORD_MIN) {
		even = even * HASH_MULTIPLIER + word_at(record->data, at);
		odd = odd * HASH_MULTIPLIER + word_at(record->data, at + 8);
	}
	return (__builtin_bswap64(even * HASH_MULTIPLIER) + odd) * HASH_MULTIPLIER;
}

static inline bool has_same_bytes(const struct cached_text *known, const struct record *record)
{
	typedef uint64_t word_pair __attribute__((vector_size(16), aligned(1), may_alias));
	size_t last = record->size - CACHED_RECORD_MIN;
	const char *ours = known->bytes, *theirs = (const char *)record->data;
	word_pair difference =
		*(const word_pair *)(ours + last) ^ *(const word_pair *)(theirs + last);

	for (size_t at = 0; at < last; at += CACHED_RECORD_MIN)
		difference |= *(const word_pair *)(ours + at) ^ *(const word_pair *)(theirs + at);
	return !(difference[0] | difference[1]);
}

static inline __attribute__((always_inline)) struct cache_lookup
record_cache_find(struct record_cache *cache, const struct record *record, enum text_form form)
{
	const struct cached_text *known;
	struct cache_slot *slot;
	uint64_t hash;
	uint16_t tag;

	if (unlikely(record->size < CACHED_RECORD_MIN || record->size > CACHED_RECORD_MAX))
		return (struct cache_lookup){ 0 };
	hash = record_hash(record, form);
	slot = &cache->slots[hash >> (64 - CACHE_SLOT_BITS)];
	tag = hash >> (48 - CACHE_SLOT_BITS);
	if (slot->tag != tag) {
		*slot = (struct cache_slot){ .tag = tag };
		return (struct cache_lookup){ 0 };
	}
	/* At place 0 is an entry of no size, which matches nothing. */
	known = (const void *)&cache->store[slot->place];
	if (known->size != record->size || known->form != form || known->type != record->type ||
	    !has_same_bytes(known, record))
		return (struct cache_lookup){ .vacancy = slot };
	return (struct cache_lookup){ .text = known->bytes + record->size, .len = known->len };
}

/* Keeps what @out has from @start on. */
void record_cache_add(struct record_cache *cache, struct cache_slot *vacancy,
		      const struct record *record, enum text_form form, const struct buf *out,
		      size_t start);

void record_cache_clear(struct record_cache *cache);
