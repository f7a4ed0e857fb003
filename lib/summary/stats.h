/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * What is kept of a group's values. Their spread is a sparse histogram: each power of two is cut
 * into equal buckets, and only those that have a value take memory. All zeroes is an empty stats.
 */
#pragma once

#include "summary/wide.h"

enum stats_detail {
	STATS_COUNT,
	STATS_SUM,	   /* and the minimum and maximum */
	STATS_POWERS,	   /* and a bucket for each power of two */
	STATS_PERCENTILES, /* and 256 for each, so that a bucket's values are within 0.4% */
};

struct bucket {
	uint64_t magnitude; /* the largest that it has had */
	uint64_t count : 48;
	int64_t index : 16; /* it rises with the values, and has their sign */
};

struct stats {
	uint64_t count;
	struct wide sum;
	struct wide min;
	struct wide max;
	struct bucket *buckets; /* a hash table by index, until it is sorted */
	uint32_t bucket_count;
	uint32_t capacity;
};

void stats_deinit(struct stats *stats);

/* Both return false if out of memory. With STATS_COUNT, the caller raises @count itself. */
bool stats_add(struct stats *stats, struct number value, enum stats_detail detail);
bool stats_merge(struct stats *stats, const struct stats *other);

static inline size_t stats_footprint(const struct stats *stats)
{
	return stats->capacity * sizeof(struct bucket);
}

/* Puts the buckets first, and in rising order. Nothing may be added afterwards. */
void stats_sort(struct stats *stats);

/* Of a sorted stats, by nearest rank. It is always one of the values that were added. */
struct wide stats_percentile(const struct stats *stats, unsigned int percent);
