/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Puts several cursors' entries in order: by time, and ties to the lower CPU. */
#pragma once

#include "query/cursor.h"

struct merge_key;

struct merge {
	struct cursor *cursors; /* by rising CPU */
	size_t count;
	bool is_backward;

	struct merge_key *heap; /* of the cursors that have a block */
	size_t heap_size;
	/* The earliest monotonic_now() at which one of the others was found to have nothing. */
	uint64_t horizon;
};

/* The caller then initialises the cursors. */
int merge_init(struct merge *merge, size_t count, bool is_backward);
void merge_deinit(struct merge *merge);

enum merge_result {
	MERGE_MORE,
	MERGE_PAUSED, /* as MERGE_MORE, but it stopped early so as not to take long */
	MERGE_ENDED,
	MERGE_WAITING, /* for something to be written */
	MERGE_HOLDING, /* an event, until every CPU is known to have none before it */
};

/* Appends items until they come to @size bytes. Returns an enum merge_result, or an error. */
int merge_fill(struct merge *merge, size_t size, struct batch *batch);
