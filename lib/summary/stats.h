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

#define FINE_BUCKET_BITS 8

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

/* What groups are ranked by. */
static inline struct wide stats_weight(const struct stats *stats, enum stats_detail detail)
{
	return detail == STATS_COUNT ? wide_of(stats->count) : stats->sum;
}

/* The totals are the count, the sum, the minimum and the maximum. */

static inline void stats_widen(struct stats *stats, struct wide min, struct wide max)
{
	if (!stats->count || wide_is_less(min, stats->min))
		stats->min = min;
	if (!stats->count || wide_is_less(stats->max, max))
		stats->max = max;
}

static inline void stats_add_to_totals(struct stats *stats, struct number value)
{
	struct wide wide = wide_of_number(value);

	stats_widen(stats, wide, wide);
	stats->count++;
	stats->sum = wide_sum(stats->sum, wide);
}

void stats_merge_totals(struct stats *stats, const struct stats *other);

/* Like a float's bits: the exponent, and then some of those that follow the leading one. */
static inline int bucket_index(struct number value, enum stats_detail detail)
{
	unsigned int bits = detail == STATS_PERCENTILES ? FINE_BUCKET_BITS : 0;
	unsigned int shift = 63 - __builtin_clzll(value.magnitude | 1U << bits) - bits;
	int index = (int)((shift << bits) + (value.magnitude >> shift));

	return value.is_negative ? -index : index;
}

static inline void bucket_add(struct bucket *bucket, uint64_t magnitude, uint64_t count)
{
	bucket->magnitude = MAX(bucket->magnitude, magnitude);
	bucket->count += count;
}

/* It leaves the totals alone. */
int stats_add_bucket(struct stats *stats, struct bucket bucket);

/* Adds both the totals and the buckets of @other. */
int stats_merge(struct stats *stats, const struct stats *other);

static inline size_t stats_footprint(const struct stats *stats)
{
	return stats->capacity * sizeof(struct bucket);
}

/* What that would be with @more new buckets. */
size_t stats_footprint_with(const struct stats *stats, size_t more);

/* Puts the buckets first, and in rising order. Nothing may be added afterwards. */
void stats_sort(struct stats *stats);

/* Of a sorted stats, by nearest rank. It is always one of the values that were added. */
struct wide stats_percentile(const struct stats *stats, unsigned int percent);
