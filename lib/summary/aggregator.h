/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Sorts events into groups, by the columns that a view names. One thread at a time may use it. */
#pragma once

#include "query/reader.h"
#include "summary/groups.h"

struct aggregator_column {
	struct column *column;
	struct column_reader *reader;
};

/* The group of one task's events of one type, in one block. */
struct shortcut {
	const struct block *block;
	uint32_t type_and_task;
	struct group *group;
};

#define SHORTCUT_BITS 8

struct aggregator {
	struct aggregator_column keys[GROUP_MAX_KEYS];
	size_t key_count;
	struct aggregator_column value; /* all NULL if there is none */
	enum stats_detail detail;
	bool has_stack_key;   /* then stacks are not events */
	bool takes_shortcuts; /* no key depends on more than an event's type, task and CPU */

	/* What has been counted since the last reset. */
	struct groups groups;
	uint64_t lost;
	bool has_unknown_loss;
	uint64_t unpaired;
	const struct column *lacking; /* one that an event was left out for */

	/* Showing a key is slow, so each identity's group is kept for as long as the symtab. */
	struct key_table aliases;
	size_t aliases_footprint;
	struct symtab *symtab; /* a reference */
	struct buf identities;
	struct buf shown;
	struct shortcut shortcuts[1 << SHORTCUT_BITS];
};

/* What stands in for the views that a path leaves out. */
struct aggregation {
	const char *const *keys; /* ends with NULL */
	const char *value;	 /* NULL for whatever the view implies */
};

/*
 * Sets up a zeroed @aggregator, which needs aggregator_deinit() even if this fails. @detail is what
 * to keep of the value, if there is one.
 */
int aggregator_init(struct aggregator *aggregator, struct reader *reader,
		    struct aggregation defaults, enum stats_detail detail, struct error *error);
void aggregator_deinit(struct aggregator *aggregator);

/* Counts @count events and gaps of @batch, from its item @first on. */
int aggregator_add(struct aggregator *aggregator, const struct batch *batch, size_t first,
		   size_t count, struct printer *printer);

/* Forgets what has been counted. */
void aggregator_reset(struct aggregator *aggregator);

static inline bool aggregator_has_lost(const struct aggregator *aggregator)
{
	return aggregator->lost || aggregator->has_unknown_loss;
}

static inline bool aggregator_is_empty(const struct aggregator *aggregator)
{
	return !aggregator->groups.table.count && !aggregator_has_lost(aggregator) &&
	       !aggregator->unpaired;
}
