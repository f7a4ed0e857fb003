/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The groups of a stretch of one batch, which any worker can add up by itself. Its keys are
 * identities (see column_identify()), so nothing is printed or named until it is merged. It points
 * into its batch, and one thread at a time may use it.
 */
#pragma once

#include "base/arena.h"
#include "summary/grouping.h"
#include "summary/key_table.h"
#include "summary/omissions.h"

#define SHORTCUTS 1024
#define RECENT_BUCKETS 4096

struct subgroup {
	struct key identity;
	struct item first;	       /* its first event, which shows the key */
	const struct shown_key *shown; /* that key, or NULL if it is left to the merge */
	struct stats totals;	       /* with no buckets */
	uint32_t bucket_count;	       /* in the subtable's list */
	struct group *group;	       /* for the merge to use */
};

struct subgroup_bucket {
	struct subgroup *subgroup;
	struct bucket bucket;
};

/* The subgroup of one task's events of one type, in one block. */
struct shortcut {
	const struct block *block;
	uint64_t type_and_task;
	struct subgroup *subgroup; /* NULL if they are left out */
	size_t count;		   /* of events that have yet to be added to it */
};

struct subtable {
	const struct grouping *grouping;
	struct column_reader *keys[GROUPING_MAX_KEYS];
	struct column_reader *value;

	/* What the latest subtable_fill() has found. */
	size_t item_count;
	ARRAY(struct subgroup *) subgroups;    /* in the order of their first events */
	ARRAY(struct subgroup_bucket) buckets; /* one bucket may be here in several parts */
	struct omissions omissions;
	const struct column *lacking; /* the last that an event was left out for */

	struct subtable *next; /* for its owner's list */
	struct key_table by_identity;
	struct arena arena;
	size_t identities_size;
	struct buf identities;
	struct shortcut shortcuts[SHORTCUTS];
	uint16_t used_shortcuts[SHORTCUTS];
	size_t used_count;
	uint32_t recent_buckets[RECENT_BUCKETS]; /* indexes in @buckets, which may be stale */
};

/* NULL if out of memory. */
struct subtable *subtable_create(const struct grouping *grouping);
void subtable_destroy(struct subtable *subtable);

/* Comes before anything else that a thread does with it. @printer uses the symtab of @batch. */
void subtable_use(struct subtable *subtable, const struct batch *batch, struct printer *printer);

/*
 * Replaces its content by that of @count events and gaps of the batch. If their keys are very long,
 * it takes only the first @item_count of them, which is at least one.
 */
int subtable_fill(struct subtable *subtable, const struct item *items, size_t count);
