/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A stack of KEY=VALUE clauses that narrow what a reader gives. Immutable and shared. */
#pragma once

#include "filter/filter.h"
#include "source/source.h"

#define VIEW_MAX_DEPTH 64
#define VIEW_MAX_VALUE_SIZE (4 * KIB)

enum view_key {
	VIEW_EVENT,
	VIEW_PID,
	VIEW_COMM,
	VIEW_CPU,
	VIEW_FILTER,
	VIEW_SINCE,
	VIEW_UNTIL,
	VIEW_LAST,
	VIEW_AFTER,
};

/* A time as it was written: what it means depends on the clock. */
struct written_time {
	bool is_now;
	uint64_t whole;
	uint32_t nanoseconds;
	unsigned int decimals;
};

struct view {
	atomic_uint refs;
	struct view *outer;
	unsigned int depth;
	enum view_key key;
	char *clause; /* as it was given */

	struct buf items; /* event= and comm=: strings, each with its NUL */
	ARRAY(int32_t) pids;
	struct cpu_set *cpus;
	struct filter *filter;
	struct written_time time;
	uint64_t amount; /* last= */
	bool is_duration;
	struct token token;
};

/*
 * Gives @outer, which may be NULL, narrowed by @clause. -ENOENT if that has no known key, -ESTALE
 * if it has another source's position, and -EINVAL for any other fault.
 */
int view_narrow(struct view *outer, struct source *source, const char *clause, struct view **ret,
		struct error *error);

/* Both accept NULL, which is the view of everything. */
struct view *view_ref(struct view *view);
void view_unref(struct view *view);

bool view_has(const struct view *view, enum view_key key);
void view_narrow_cpus(const struct view *view, struct cpu_set *cpus);

/* The times that it keeps, inclusive. @now is the moment of open. */
int view_span(const struct view *view, struct trace_clock clock, uint64_t now, uint64_t *since,
	      uint64_t *until, struct error *error);
