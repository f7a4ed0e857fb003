/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* How a store keeps its facts: for each pid, a few tracks in the order of time. Not thread-safe. */
#pragma once

#include "base/hash_map.h"
#include "base/pids.h"
#include "task/store.h"

struct attribute_type {
	const char *name; /* in a stored history */
	bool is_text;
	bool is_of_process;
	bool ends_at_exec; /* and a fork inherits it */
	/* Its source states each change under each pid, and so the trace's gaps have no say. */
	bool is_stated;
};

extern const struct attribute_type task_attributes[TASK_ATTRIBUTE_COUNT];

/* A text is kept once, and a fact has its number. The empty one is 0. */
struct fact {
	uint64_t time;
	uint64_t serial : 48; /* a snapshot sees only those up to its own */
	uint64_t kind : 8;
	uint64_t flags : 8;
	uint32_t value;
	uint32_t other; /* a pid, or the value before a change */
};

/* A thread's birth has been given its tgid as its value: see infer.c. */
#define BIRTH_HAS_TGID (1 << 7)
#define PUBLIC_FLAGS (BIRTH_HAS_TGID - 1)

/* A pid's births, execs and exits are one track. Each attribute has two. */
#define LIFE_TRACK 0

static inline unsigned int event_track(enum task_attribute attribute)
{
	return 1 + 2 * attribute;
}

static inline unsigned int lookup_track(enum task_attribute attribute)
{
	return 2 + 2 * attribute;
}

struct track {
	struct track *next; /* of the same pid, by rising number */
	uint32_t count;
	uint32_t capacity;
	uint32_t number;
	struct fact facts[];
};

/* Pids are dense and bounded, so they index pages of this many. */
#define PIDS_PER_PAGE 1024

struct fact_table {
	unsigned int users; /* a store and its snapshots */
	size_t size;
	struct hash_map texts;
	ARRAY(struct text *) texts_by_number;
	struct track **pages[PID_LIMIT / PIDS_PER_PAGE];
};

/* It has one user. NULL if out of memory. */
struct fact_table *fact_table_create(void);
/* The last user frees it. Accepts NULL. */
void fact_table_release(struct fact_table *table);

/* Ignores a pid that no task can have, and a value that is unknown. */
int fact_table_add(struct fact_table *table, const struct task_fact *fact, uint64_t serial);
/* How many facts adding @fact would move, as they are later in its track. */
uint32_t fact_table_count_later(const struct fact_table *table, const struct task_fact *fact);
/* The reverse of adding. Its texts last as long as the table. */
struct task_fact fact_table_expand(const struct fact_table *table, int32_t pid,
				   const struct track *track, const struct fact *fact);
struct bytes fact_table_text(const struct fact_table *table, uint32_t number);

/* The first of its tracks, or NULL. */
struct track *fact_table_tracks(const struct fact_table *table, int32_t pid);
/* Never NULL: it may be an empty one. */
const struct track *fact_table_track(const struct fact_table *table, int32_t pid,
				     unsigned int number);
/* The next pid after @pid that has a track, or 0. */
int32_t fact_table_next_pid(const struct fact_table *table, int32_t pid);

#define for_each_pid(pid, table) for (int32_t pid = 0; ((pid) = fact_table_next_pid(table, pid));)

/* How many of its facts are not later than @time. */
uint32_t track_count_until(const struct track *track, uint64_t time);

/* Whether @fact of @pid only repeats its neighbours, so that the answers are the same without it.
 */
bool fact_is_redundant(const struct fact_table *table, int32_t pid, const struct fact *before,
		       const struct fact *fact, const struct fact *after);
