/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The groups of one table, within fixed limits. Past those, the smaller groups are merged into
 * [other], and a Bloom filter remembers their keys. A key that comes back gets a new group, which
 * is partial. As in the Space-Saving algorithm, that group competes with the most that its key can
 * have left in [other]. So a large group survives, however late or slowly it grows.
 */
#pragma once

#include "summary/key_table.h"
#include "summary/stats.h"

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
	struct stats stats;
	uint32_t numbers; /* a bit for each cell that is a CELL_NUMBER */
	uint32_t is_other : 1;
	uint32_t merges_before : 31; /* if it is partial, the merges before it began; else 0 */
};

/* All zeroes is none. */
struct groups {
	struct key_table table;
	size_t footprint;
	struct group other;
	uint8_t *merged_keys; /* the Bloom filter, once there is need of it */
	/* After each merge: the most weight, of either sign, that any one key has in [other]. */
	ARRAY(struct wide) bounds;
};

struct ranking {
	ARRAY_OF(struct group *);
	bool is_inexact;   /* a group is partial, or one that is not listed may outrank the last */
	struct wide bound; /* then no key's weight is off by more than this */
};

/* Makes a cell of what @key has from @start on, the first bytes of which were left for this. */
#define CELL_HEADER_SIZE sizeof(uint32_t)
void group_key_end_cell(struct buf *key, size_t start);

struct cell group_cell(const struct group *group, size_t index);

/* What groups are ranked by. */
static inline struct wide group_weight(const struct group *group, enum stats_detail detail)
{
	return detail == STATS_COUNT ? wide_of(group->stats.count) : group->stats.sum;
}

/* Whether [other] may have some of its events. */
static inline bool group_is_partial(const struct group *group)
{
	return group->merges_before;
}

void groups_deinit(struct groups *groups);

/* The group that counts the events of @key, which may be new. NULL if out of memory. */
struct group *groups_get(struct groups *groups, const struct key *key, uint32_t numbers);

/* Returns false if out of memory. */
static inline bool groups_count(struct groups *groups, struct group *group, struct number value,
				enum stats_detail detail)
{
	size_t before = stats_footprint(&group->stats);

	if (detail == STATS_COUNT)
		group->stats.count++;
	else if (!stats_add(&group->stats, value, detail))
		return false;
	groups->footprint += stats_footprint(&group->stats) - before;
	return true;
}

static inline bool groups_overflow(const struct groups *groups)
{
	return groups->table.count > GROUPS_MAX || groups->footprint > GROUPS_MAX_FOOTPRINT;
}

/* Frees the smaller groups, until what is left is within half of each limit. */
int groups_merge_smaller(struct groups *groups, enum stats_detail detail);

/*
 * Lists the first @top, with sorted stats: largest first, and ties by key. If there is an
 * [other], it follows them and takes in the rest. Nothing may be counted afterwards.
 */
int groups_rank(struct groups *groups, enum stats_detail detail, size_t key_count, uint64_t top,
		struct ranking *ranking);
