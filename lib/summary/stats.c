// SPDX-License-Identifier: LGPL-2.1-or-later
#include "summary/stats.h"

#define MIN_CAPACITY 2

void stats_deinit(struct stats *stats)
{
	free(stats->buckets);
	*stats = (struct stats){ 0 };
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

static size_t room_in(size_t capacity)
{
	return capacity * 3 / 4;
}

static size_t next_capacity(size_t capacity)
{
	return MAX(2 * capacity, MIN_CAPACITY);
}

size_t stats_footprint_with(const struct stats *stats, size_t more)
{
	size_t capacity = stats->capacity;

	while (room_in(capacity) < stats->bucket_count + more)
		capacity = next_capacity(capacity);
	return capacity * sizeof(struct bucket);
}

static int grow(struct stats *stats)
{
	struct stats grown = *stats;

	grown.capacity = next_capacity(stats->capacity);
	grown.buckets = calloc(grown.capacity, sizeof(*grown.buckets));
	if (!grown.buckets)
		return -ENOMEM;
	for (uint32_t i = 0; i < stats->capacity; i++)
		if (stats->buckets[i].count)
			*find_bucket(&grown, stats->buckets[i].index) = stats->buckets[i];
	free(stats->buckets);
	*stats = grown;
	return 0;
}

int stats_add_bucket(struct stats *stats, struct bucket bucket)
{
	struct bucket *found = stats->capacity ? find_bucket(stats, bucket.index) : NULL;

	if (likely(found && found->count)) {
		bucket_add(found, bucket.magnitude, bucket.count);
		return 0;
	}
	if (stats->bucket_count >= room_in(stats->capacity) && grow(stats))
		return -ENOMEM;
	*find_bucket(stats, bucket.index) = bucket;
	stats->bucket_count++;
	return 0;
}

void stats_merge_totals(struct stats *stats, const struct stats *other)
{
	stats_widen(stats, other->min, other->max);
	stats->count += other->count;
	stats->sum = wide_sum(stats->sum, other->sum);
}

int stats_merge(struct stats *stats, const struct stats *other)
{
	int err = 0;

	stats_merge_totals(stats, other);
	for (uint32_t i = 0; !err && i < other->capacity; i++)
		if (other->buckets[i].count)
			err = stats_add_bucket(stats, other->buckets[i]);
	return err;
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

	if (rank <= 1)
		return stats->min;
	if (rank == stats->count)
		return stats->max;
	for (; rank > bucket->count; bucket++)
		rank -= bucket->count;
	return wide_of_number((struct number){ bucket->magnitude, bucket->index < 0 });
}
