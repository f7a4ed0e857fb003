// SPDX-License-Identifier: LGPL-2.1-or-later
#include "base/arena.h"

#include <string.h>

#include "base/util.h"

#define FIRST_CHUNK_SIZE KIB
#define MAX_CHUNK_SIZE (64 * KIB)

struct arena_chunk {
	struct arena_chunk *older;
	size_t used;
	size_t size;
	uint64_t words[];
};

void arena_deinit(struct arena *arena)
{
	while (arena->chunks) {
		struct arena_chunk *chunk = arena->chunks;

		arena->chunks = chunk->older;
		free(chunk);
	}
}

void *arena_alloc(struct arena *arena, size_t size)
{
	struct arena_chunk *chunk = arena->chunks;

	size = ROUND_UP(size, sizeof(uint64_t));
	if (!chunk || chunk->size - chunk->used < size) {
		size_t room = chunk ? MIN(2 * chunk->size, MAX_CHUNK_SIZE) : FIRST_CHUNK_SIZE;

		room = MAX(room, size);
		chunk = calloc(1, sizeof(*chunk) + room + ARENA_SLACK);
		if (!chunk) {
			arena->failed = true;
			return NULL;
		}
		chunk->older = arena->chunks;
		chunk->size = room;
		arena->chunks = chunk;
	}
	chunk->used += size;
	return (char *)chunk->words + chunk->used - size;
}

char *arena_copy(struct arena *arena, const void *bytes, size_t len)
{
	char *copy = arena_alloc(arena, len + 1);

	if (copy && len)
		memcpy(copy, bytes, len);
	return copy;
}

bool arena_holds(const struct arena *arena, const void *pointer)
{
	for (const struct arena_chunk *chunk = arena->chunks; chunk; chunk = chunk->older)
		if ((uintptr_t)pointer - (uintptr_t)chunk->words < chunk->used)
			return true;
	return false;
}
