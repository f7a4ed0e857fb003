/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Merges subtables into the groups of one table. The result is that of counting their events one by
 * one, wherever the subtables begin and end. One thread at a time may use it.
 */
#pragma once

#include "summary/groups.h"
#include "summary/subtable.h"

/* All zeroes is empty. */
struct aggregator {
	struct groups groups;
	struct omissions omissions;
	const struct column *lacking; /* one that an event was left out for */
	struct wide *totals;	      /* for shares: each counter's sum, or NULL if all are 0 */

	/* Showing a key is slow, so each identity's group is kept for as long as the symtab. */
	struct key_table aliases;
	struct arena alias_memory;
	size_t aliases_footprint;
	struct symtab *symtab; /* a reference */
	struct buf shown, shortened;
};

void aggregator_deinit(struct aggregator *aggregator);

/* Comes before the subtables of each batch. */
void aggregator_use(struct aggregator *aggregator, const struct batch *batch);

/* Takes in @subtable, which has been filled from @items on. It may fill it again. */
int aggregator_merge(struct aggregator *aggregator, struct subtable *subtable,
		     const struct item *items);

/* Forgets what has been counted. The caller may first take the groups, and leave zeroes. */
void aggregator_reset(struct aggregator *aggregator);

static inline bool aggregator_is_empty(const struct aggregator *aggregator)
{
	return !aggregator->groups.usage.count && omissions_are_none(&aggregator->omissions);
}
