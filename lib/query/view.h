/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A stack of KEY=VALUE clauses that narrow what a reader gives. Immutable and shared. */
#pragma once

#include "filter/filter.h"
#include "query/span_kind.h"
#include "query/written_time.h"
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
	VIEW_TGID,
	VIEW_STACK,
	VIEW_SPAN,
	VIEW_FIELDS,
	VIEW_BY,
	VIEW_VALUE,
	VIEW_TOP,
	VIEW_EVERY,
	VIEW_FOR,
	VIEW_WHEN,
	VIEW_TIME,
	VIEW_WORD, /* any that only sets a trace up: see control/setup.h */
	VIEW_KEY_COUNT,
};

/* A set of keys is a mask of these. */
#define VIEW_BIT(key) (1U << (key))

struct view {
	atomic_uint refs;
	struct view *outer;
	unsigned int depth;
	enum view_key key;
	char *clause; /* as it was given */

	/* Names or globs, each with its NUL. For span=A,B: A, its field or "", B and its field. */
	struct buf items;
	ARRAY(int32_t) pids;
	struct cpu_set *cpus;
	struct filter *filter;
	struct written_time time;
	uint64_t amount;  /* last=, top=, every=, for=; for stack=, a mask of enum stack_kind */
	bool is_duration; /* last= */
	struct token token;
	enum span_kind span;
	bool needs_span;      /* event=: one of its patterns matches only spans */
	bool needs_probe;     /* under start/: one matches no event that the kernel has yet */
	struct view *trigger; /* when=: a reference to the view of the events that set it off */
};

/*
 * Gives @outer, which may be NULL, narrowed by @clause. -ENOENT if that has no known key, -ESTALE
 * if it has another source's position, and -EINVAL for any other fault.
 */
int view_narrow(struct view *outer, struct instance *instance, const char *clause,
		struct view **ret, struct error *error);

/* Gives the view that has @view's other clauses, which may be NULL. */
int view_without(const struct view *view, enum view_key key, struct instance *instance,
		 struct view **ret, struct error *error);

/* Both accept NULL, which is the view of everything. */
struct view *view_ref(struct view *view);
void view_unref(struct view *view);

/* Those that it has, as a mask. */
unsigned int view_keys(const struct view *view);
/* As it is written, with its "=". */
const char *view_key_name(enum view_key key);

/* Whether one event= clause matches. */
bool view_names_event(const struct view *clause, const char *system, const char *name);

/* Whether every event= clause of @view does. */
bool view_shows_event(const struct view *view, const char *system, const char *name);

/* The last clause with @key, or NULL. */
const struct view *view_find(const struct view *view, enum view_key key);

static inline bool view_has(const struct view *view, enum view_key key)
{
	return view_find(view, key);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares. */
#define view_for_each_item(item, view)                                                             \
	for (const char *item = (view)->items.data; item < (view)->items.data + (view)->items.len; \
	     item += strlen(item) + 1)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Whether by=, value= or fields= has the column @name, with or without a suffix. */
bool view_takes_column(const struct view *view, const char *name);

/* Whether it has tgid=, or takes tgid as a column. */
bool view_mentions_tgid(const struct view *view);

/* The stacks that stack= asks for: a mask of enum stack_kind. */
unsigned int view_stacks(const struct view *view);

/* The N of last=N and of top=N, or UINT64_MAX. */
uint64_t view_last_count(const struct view *view);
uint64_t view_top(const struct view *view);
/* The length of for=, or UINT64_MAX. */
uint64_t view_duration(const struct view *view);

/* Whether it has follow=. */
bool view_follows(const struct view *view);

void view_narrow_cpus(const struct view *view, struct cpu_set *cpus);

/* The times that it keeps, inclusive, but for for=. The frame's now is the moment of open. */
int view_times(const struct view *view, const struct time_frame *frame, uint64_t *since,
	       uint64_t *until, struct error *error);

/* What its times are to be printed by: NULL but under time=wall. */
static inline struct wall_clock *view_wall_clock(const struct view *view, struct instance *instance)
{
	return view_has(view, VIEW_TIME) ? &instance->wall : NULL;
}
