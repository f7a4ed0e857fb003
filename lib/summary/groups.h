/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The groups of one table, within fixed limits. Past those, the smaller groups are merged into
 * [other], and a Bloom filter remembers their keys so that none comes back with only some of its
 * events. New keys still get groups, so a large one is seen however late it starts.
 */
#pragma once

#include "summary/key_table.h"
#include "summary/tally.h"

#define GROUPS_MAX 100000
#define GROUPS_MAX_FOOTPRINT (64 * MIB)
#define GROUP_MAX_KEYS 32

/* A key as it is shown, but not yet escaped. */
struct cell {
	const char *text;
	uint32_t len;
};

struct group {
	struct key key; /* for each cell, its length and then its text */
	struct tally tally;
	uint32_t numbers; /* a bit for each cell that is a CELL_NUMBER */
	bool is_other;
};

/* All zeroes is none. */
struct groups {
	struct key_table table;
	size_t footprint;
	struct group other;
	uint8_t *merged_keys; /* the Bloom filter, once there is need of it */
};

struct ranking {
	ARRAY_OF(struct group *);
};

/* Makes a cell of what @key has from @start on, the first bytes of which were left for this. */
#define CELL_HEADER_SIZE sizeof(uint32_t)
void group_key_end_cell(struct buf *key, size_t start);

struct cell group_cell(const struct group *group, size_t index);

/* What groups are ranked by. */
static inline struct wide group_weight(const struct group *group, enum tally_detail detail)
{
	return detail == TALLY_COUNT ? wide_of(group->tally.count) : group->tally.sum;
}

void groups_deinit(struct groups *groups);

/* The group that counts the events of @key, which may be new, or [other]. NULL if out of memory. */
struct group *groups_get(struct groups *groups, const struct key *key, uint32_t numbers);

/* Returns false if out of memory. */
static inline bool groups_count(struct groups *groups, struct group *group, struct number value,
				enum tally_detail detail)
{
	size_t before = tally_footprint(&group->tally);

	if (detail == TALLY_COUNT)
		group->tally.count++;
	else if (!tally_add(&group->tally, value, detail))
		return false;
	groups->footprint += tally_footprint(&group->tally) - before;
	return true;
}

static inline bool groups_overflow(const struct groups *groups)
{
	return groups->table.count > GROUPS_MAX || groups->footprint > GROUPS_MAX_FOOTPRINT;
}

/* Frees the smaller groups, until what is left is within half of each limit. */
int groups_merge_smaller(struct groups *groups, enum tally_detail detail);

/* Lists the first @top, with sorted tallies: largest first, ties by key, and [other] last. */
int groups_rank(struct groups *groups, enum tally_detail detail, size_t key_count, uint64_t top,
		struct ranking *ranking);
