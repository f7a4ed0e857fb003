/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Counts events back from the end of some streams that end. With a filter that can take long, so it
 * goes in short steps, between which its thread can do something else, or give it up.
 */
#pragma once

#include "query/cutter.h"
#include "query/merge.h"

struct search {
	struct cutter cutter;
	struct symtab *symtab; /* borrowed */
	struct range range;
	struct merger merger;
	struct batch batch;
	size_t step_size;

	uint64_t searched_size;
	uint64_t left;	       /* how many events it has yet to find */
	struct position found; /* the earliest that it has found */
	bool has_met_gap;      /* one that comes after that event */
};

/*
 * For @count events that pass @filter. Both that, which may be NULL, and @symtab must outlive it.
 * The caller then gives it each of its streams. NULL if out of memory.
 */
struct search *search_create(size_t stream_count, uint64_t count, struct event_filter *filter,
			     struct symtab *symtab);
void search_destroy(struct search *search);

int search_set_stream(struct search *search, size_t index, struct cpu_stream *stream,
		      struct bounds bounds);

/* Returns 1 if there is more to do; 0 once it has found them all, or there are no more. */
int search_step(struct search *search);
