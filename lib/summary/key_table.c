// SPDX-License-Identifier: LGPL-2.1-or-later
#include "summary/key_table.h"

#define MIN_CAPACITY 64

/* With at least this many slots for each key, most searches end at the first. */
#define SPARSENESS 3

static void put(struct key_table *table, struct key *key)
{
	size_t at = key->hash;

	while (table->slots[at & (table->capacity - 1)])
		at++;
	table->slots[at & (table->capacity - 1)] = key;
	table->count++;
}

static bool grow(struct key_table *table)
{
	struct key_table grown = { .capacity = MAX(2 * table->capacity, MIN_CAPACITY) };

	grown.slots = calloc(grown.capacity, sizeof(struct key *));
	if (!grown.slots)
		return false;
	for (size_t i = 0; i < table->capacity; i++)
		if (table->slots[i])
			put(&grown, table->slots[i]);
	free(table->slots);
	*table = grown;
	return true;
}

bool key_table_add(struct key_table *table, struct key *key)
{
	if (SPARSENESS * table->count >= table->capacity && !grow(table))
		return false;
	put(table, key);
	return true;
}

static bool add_copy(struct key_table *table, const struct key *key, struct key *copy, size_t size)
{
	*copy = *key;
	copy->bytes = memcpy((char *)copy + size, key->bytes, key->size);
	return key_table_add(table, copy);
}

void *key_table_create(struct key_table *table, const struct key *key, size_t size)
{
	auto_free struct key *copy = calloc(1, size + key->size);

	return copy && add_copy(table, key, copy, size) ? take_ptr(copy) : NULL;
}

void *key_table_create_in(struct key_table *table, struct arena *arena, const struct key *key,
			  size_t size)
{
	struct key *copy = arena_alloc(arena, size + key->size);

	return copy && add_copy(table, key, copy, size) ? copy : NULL;
}

void key_table_deinit(struct key_table *table, void (*destroy)(void *))
{
	for (size_t i = 0; destroy && i < table->capacity; i++)
		if (table->slots[i])
			destroy(table->slots[i]);
	free(table->slots);
	*table = (struct key_table){ 0 };
}
