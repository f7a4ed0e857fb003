/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Many small objects that are freed together. All zeroes is an empty arena. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* This many bytes past any allocation may be read, so that short texts copy as whole words. */
#define ARENA_SLACK 32

struct arena {
	struct arena_chunk *chunks;
	bool failed;
};

void arena_deinit(struct arena *arena);

/* Zeroed memory, or NULL, which is also remembered in @failed. */
void *arena_alloc(struct arena *arena, size_t size);

/* A copy with a NUL after it. */
char *arena_copy(struct arena *arena, const void *bytes, size_t len);

/* Whether @pointer is into memory that @arena has given out. */
bool arena_holds(const struct arena *arena, const void *pointer);
