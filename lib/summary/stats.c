// SPDX-License-Identifier: LGPL-2.1-or-later
#include "summary/stats.h"

#define FINE_BITS 8
#define MIN_CAPACITY 2

void stats_deinit(struct stats *stats)
{
	free(stats->buckets);
	*stats = (struct stats){ 0 };
}

/* Like a float's bits: the exponent, and then the @bits that follow the leading one. */
static int bucket_index(struct number value, unsigned int bits)
{
	unsigned int shift = 63 - __builtin_clzll(value.magnitude | 1U << bits) - bits;
	int index = (int)((shift << bits) + (value.magnitude >> shift));

	return value.is_negative ? -index : index;
}

/* Returns a vacant bucket if there is none with @index. */
static struct bucket *find_bucket(const struct stats *stats, int index)
{
	uint32_t at = (uint64_t)index * HASH_MULTIPLIER >> 40;

	for (;; at++) {
		struct bucket *bucket = &stats->buckets[at & (stats->capacity - 1)];

		if (bucket->index == index || !bucket->count)
			return bucket;
	}
}

static bool grow(struct stats *stats)
{
	struct stats grown = *stats;

	grown.capacity = MAX(2 * stats->capacity, MIN_CAPACITY);
	grown.buckets = calloc(grown.capacity, sizeof(*grown.buckets));
	if (!grown.buckets)
		return false;
	for (uint32_t i = 0; i < stats->capacity; i++)
		if (stats->buckets[i].count)
			*find_bucket(&grown, stats->buckets[i].index) = stats->buckets[i];
	free(stats->buckets);
	*stats = grown;
	return true;
}

static inline bool add_to_bucket(struct stats *stats, int index, uint64_t magnitude, uint64_t count)
{
	struct bucket *bucket = stats->capacity ? find_bucket(stats, index) : NULL;

	if (likely(bucket && bucket->count)) {
		bucket->magnitude = MAX(bucket->magnitude, magnitude);
		bucket->count += count;
		return true;
	}
	if (stats->bucket_count >= stats->capacity * 3 / 4 && !grow(stats))
		return false;
	*find_bucket(stats, index) = (struct bucket){ magnitude, count, index };
	stats->bucket_count++;
	return true;
}

static inline void widen(struct stats *stats, struct wide min, struct wide max)
{
	if (!stats->count || wide_is_less(min, stats->min))
		stats->min = min;
	if (!stats->count || wide_is_less(stats->max, max))
		stats->max = max;
}

bool stats_add(struct stats *stats, struct number value, enum stats_detail detail)
{
	struct wide wide = wide_of_number(value);

	widen(stats, wide, wide);
	stats->count++;
	stats->sum = wide_sum(stats->sum, wide);
	return detail < STATS_POWERS ||
	       add_to_bucket(stats, bucket_index(value, detail == STATS_POWERS ? 0 : FINE_BITS),
			     value.magnitude, 1);
}

bool stats_merge(struct stats *stats, const struct stats *other)
{
	widen(stats, other->min, other->max);
	stats->count += other->count;
	stats->sum = wide_sum(stats->sum, other->sum);
	for (uint32_t i = 0; i < other->capacity; i++) {
		const struct bucket *bucket = &other->buckets[i];

		if (bucket->count &&
		    !add_to_bucket(stats, bucket->index, bucket->magnitude, bucket->count))
			return false;
	}
	return true;
}

static int compare_buckets(const void *left, const void *right)
{
	const struct bucket *a = left, *b = right;

	return a->count && b->count ? a->index - b->index : !a->count - !b->count;
}

void stats_sort(struct stats *stats)
{
	if (stats->capacity)
		qsort(stats->buckets, stats->capacity, sizeof(*stats->buckets), compare_buckets);
}

struct wide stats_percentile(const struct stats *stats, unsigned int percent)
{
	uint64_t rank = (stats->count * percent + 99) / 100;
	const struct bucket *bucket = stats->buckets;

	if (rank == 1 || rank == stats->count)
		return rank == 1 ? stats->min : stats->max;
	for (; rank > bucket->count; bucket++)
		rank -= bucket->count;
	return wide_of_number((struct number){ bucket->magnitude, bucket->index < 0 });
}
