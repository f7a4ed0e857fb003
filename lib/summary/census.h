/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Sorts events into groups, by the columns that a view names. One thread at a time may use it. */
#pragma once

#include "query/reader.h"
#include "summary/groups.h"

struct census_column {
	struct column *column;
	struct column_reader *reader;
};

struct census {
	struct census_column keys[GROUP_MAX_KEYS];
	size_t key_count;
	struct census_column value; /* all NULL if there is none */
	enum tally_detail detail;
	bool skips_stacks; /* they are keys, and so not events */

	/* What has been counted since the last reset. */
	struct groups groups;
	uint64_t lost;
	bool has_unknown_loss;
	uint64_t unpaired;

	/* Showing a key is slow, so each identity's group is remembered for as long as the symtab.
	 */
	struct key_table aliases;
	size_t aliases_footprint;
	struct symtab *symtab; /* a reference */
	struct buf identities;
	struct buf shown;
};

/*
 * Sets up a zeroed @census, which needs census_deinit() even if this fails. @default_keys ends with
 * NULL, and stands in for by=. @detail is what to keep of the value, if there is one.
 */
int census_init(struct census *census, struct reader *reader, const char *const *default_keys,
		enum tally_detail detail, struct error *error);
void census_deinit(struct census *census);

/* Counts @count events and gaps of @batch, from its item @first on. */
int census_add(struct census *census, const struct batch *batch, size_t first, size_t count,
	       struct printer *printer);

/* Forgets what has been counted. */
void census_reset(struct census *census);

static inline bool census_has_lost(const struct census *census)
{
	return census->lost || census->has_unknown_loss;
}

static inline bool census_is_empty(const struct census *census)
{
	return !census->groups.table.count && !census_has_lost(census) && !census->unpaired;
}
