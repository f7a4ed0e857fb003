/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A store as lines of text, which exports and recordings keep. docs/recording.md describes them.
 * Any thread may call anything here.
 */
#pragma once

#include "task/store.h"

/* In the header_event of an exported trace.dat, it starts each line. */
#define EXPORTED_TASK_PREFIX "# task "

struct history_request {
	const char *prefix;
	uint64_t first, last;  /* the times that are to be asked about */
	unsigned int left_out; /* a mask of attributes */
	size_t max_size;       /* it starts later than @first if it would be longer */
	bool has_one_clock;    /* so its clock epoch is written as 0 */
	/*
	 * Optional: these are written in place of the store's listings, and if @lacks_calls, the
	 * history does not claim to have them all.
	 */
	const struct fd_listings *listings;
	bool lacks_calls;
	/* Optional: leaves out the tasks that are only listed or born later, except where it says.
	 */
	bool (*wants)(const void *context, int32_t pid);
	const void *context;
};

/*
 * Appends the history of the tasks that the trace shows. If @serial is not NULL, it is set for the
 * next call, which then appends only what is new; it starts as 0.
 */
void task_history_print(struct task_store *store, const struct history_request *request,
			uint64_t *serial, struct buf *out);

/* Adds the whole lines of @text that start with @prefix. One that makes no sense is ignored. */
int task_history_parse(struct task_store *store, const char *text, const char *prefix);
