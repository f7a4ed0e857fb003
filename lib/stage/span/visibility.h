/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Whether a loss may have touched a span.
 *
 * A gap has the time of the event after it, so in a merge it comes too late: what it stands for was
 * written at any time since its CPU's previous event. The CPU is dark from that event to the gap.
 * What probes missed is told early instead, and darkens nothing. Samples and their losses say
 * nothing of what the ring has lost.
 */
#pragma once

#include "query/reader.h"

struct cpu_sight {
	bool is_dark;
	bool has_gap_ahead; /* scratch space */
	uint64_t losses;
};

struct visibility {
	struct cpu_sight *cpus; /* by number */
	uint32_t cpu_count;
	uint32_t dark_count;
	uint64_t losses;       /* on any CPU: it rises as one goes dark, and again as it clears */
	uint64_t blind_until;  /* some CPU's events up to then are no longer held */
	uint64_t missed_since; /* probes may have missed events from then on; or UINT64_MAX */
	uint32_t clock_epoch;
	ARRAY(size_t) gap_starts; /* the items of this batch that darken their CPU, last first */
};

/* Even if it fails, deinit it. */
int visibility_init(struct visibility *visibility, const struct stream_set *set);
void visibility_deinit(struct visibility *visibility);

/* Comes before the items of each batch. */
int visibility_survey(struct visibility *visibility, const struct batch *batch);

/* An event of @cpu could not be read, which breaks spans as its loss would. */
void visibility_add_loss(struct visibility *visibility, uint32_t cpu);

void visibility_change(struct visibility *visibility, const struct item *item, bool starts_gap);

/* The index of the first item from @index on that can change anything, gaps and clocks aside. */
static inline size_t visibility_next_change(const struct visibility *visibility, size_t index)
{
	if (visibility->dark_count)
		return index;
	return visibility->gap_starts.count ? *array_last(&visibility->gap_starts) : SIZE_MAX;
}

/* These go before and after each of the batch's items. */

static inline void visibility_reach(struct visibility *visibility, const struct item *item)
{
	if (unlikely(visibility->dark_count || entry_is_gap(item->entry) ||
		     item->block->origin.clock_epoch != visibility->clock_epoch))
		visibility_change(visibility, item, false);
}

static inline void visibility_pass(struct visibility *visibility, const struct item *item,
				   size_t index)
{
	if (unlikely(visibility->gap_starts.count) && *array_last(&visibility->gap_starts) == index)
		visibility_change(visibility, item, true);
}
