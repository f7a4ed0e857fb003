/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A question about one time, and how it looks at facts and gaps. The store's lock is held. */
#pragma once

#include "base/search.h"
#include "task/internal.h"

/* How many births, execs and exits of a pid are looked at, in each direction. */
#define MAX_LIFE_FACTS 256
/* How many forks back a value is sought. */
#define MAX_ANCESTORS 128

struct question {
	const struct knowledge *known;
	uint64_t time;
	unsigned int depth; /* how many questions about descendants have led to it */
	struct time_range holds;
};

static inline struct question about_ancestor(const struct question *question, uint64_t time)
{
	return (struct question){ question->known, time, question->depth + 1, ALL_TIMES };
}

/* The answer may be different from @time on. */
static inline void note_boundary(struct question *question, uint64_t time)
{
	if (time <= question->time)
		question->holds.since = MAX(question->holds.since, time);
	else
		question->holds.until = MIN(question->holds.until, time);
}

/* The last of the first @count facts that the store sees, or NULL. */
static inline const struct fact *last_of(const struct knowledge *known, const struct track *track,
					 uint32_t count)
{
	while (count && track->facts[count - 1].serial > known->serial)
		count--;
	return count ? &track->facts[count - 1] : NULL;
}

/* The first that it sees from @index on, or NULL. */
static inline const struct fact *first_from(const struct knowledge *known,
					    const struct track *track, uint32_t index)
{
	while (index < track->count && track->facts[index].serial > known->serial)
		index++;
	return index < track->count ? &track->facts[index] : NULL;
}

static inline const struct fact *previous(const struct knowledge *known, const struct track *track,
					  const struct fact *fact)
{
	return last_of(known, track, fact - track->facts);
}

/* How many gaps are over by @time. */
static inline size_t count_gaps_until(const struct knowledge *known, uint64_t time)
{
	return count_up_to(known->gaps.items, known->gaps.count, before, time);
}

static inline bool has_gap(const struct knowledge *known, uint64_t from, uint64_t to)
{
	size_t next = count_gaps_until(known, from);

	return known->flags & STORE_HAS_CHANGES && from < to && next < known->gaps.count &&
	       known->gaps.items[next].after < to;
}
