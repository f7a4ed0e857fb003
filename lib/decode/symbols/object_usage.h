/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Which objects and texts some user stacks need: the function of each frame, and the line of the
 * innermost. It writes those, and no others, as object_notes.h reads them. One thread uses it at a
 * time.
 */
#pragma once

#include "base/array.h"
#include "decode/symbols/objects.h"

struct object_use;

/* All zeroes is an empty one. It must not outlast the objects. */
struct object_usage {
	struct hash_map uses;
	ARRAY(struct object_use *) unwritten;
	uint64_t period; /* the owner may raise it: see object_usage_start_over() */
};

void object_usage_deinit(struct object_usage *usage);

/* @stack is the record of a user stack. Its texts are looked up now, unless they are in use. */
int object_usage_add(struct object_usage *usage, struct objects *objects,
		     const struct record *stack);
int object_usage_merge(struct object_usage *usage, const struct object_usage *other);

/*
 * Appends the lines that it has yet to write, each after @prefix. Returns false if they were over
 * @max_size, and so the last were left out. Objects come first, then functions.
 */
bool object_usage_write(struct object_usage *usage, const char *prefix, size_t max_size,
			struct buf *out);

/* Forgets what was last used before @period, and takes the rest as unwritten. */
int object_usage_start_over(struct object_usage *usage, uint64_t period);
