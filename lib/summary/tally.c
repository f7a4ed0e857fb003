// SPDX-License-Identifier: LGPL-2.1-or-later
#include "summary/tally.h"

#define FINE_BITS 8
#define MIN_CAPACITY 2

void tally_deinit(struct tally *tally)
{
	free(tally->buckets);
	*tally = (struct tally){ 0 };
}

/* Like a float's bits: the exponent, and then the @bits that follow the leading one. */
static int bucket_index(struct number value, unsigned int bits)
{
	unsigned int shift = 63 - __builtin_clzll(value.magnitude | 1U << bits) - bits;
	int index = (int)((shift << bits) + (value.magnitude >> shift));

	return value.is_negative ? -index : index;
}

/* Returns a vacant bucket if there is none with @index. */
static struct bucket *find_bucket(const struct tally *tally, int index)
{
	uint32_t at = (uint64_t)index * HASH_MULTIPLIER >> 40;

	for (;; at++) {
		struct bucket *bucket = &tally->buckets[at & (tally->capacity - 1)];

		if (bucket->index == index || !bucket->count)
			return bucket;
	}
}

static bool grow(struct tally *tally)
{
	struct tally grown = *tally;

	grown.capacity = MAX(2 * tally->capacity, MIN_CAPACITY);
	grown.buckets = calloc(grown.capacity, sizeof(*grown.buckets));
	if (!grown.buckets)
		return false;
	for (uint32_t i = 0; i < tally->capacity; i++)
		if (tally->buckets[i].count)
			*find_bucket(&grown, tally->buckets[i].index) = tally->buckets[i];
	free(tally->buckets);
	*tally = grown;
	return true;
}

static inline bool add_to_bucket(struct tally *tally, int index, uint64_t magnitude, uint64_t count)
{
	struct bucket *bucket = tally->capacity ? find_bucket(tally, index) : NULL;

	if (likely(bucket && bucket->count)) {
		bucket->magnitude = MAX(bucket->magnitude, magnitude);
		bucket->count += count;
		return true;
	}
	if (tally->bucket_count >= tally->capacity * 3 / 4 && !grow(tally))
		return false;
	*find_bucket(tally, index) = (struct bucket){ magnitude, count, index };
	tally->bucket_count++;
	return true;
}

static inline void widen(struct tally *tally, struct wide min, struct wide max)
{
	if (!tally->count || wide_is_less(min, tally->min))
		tally->min = min;
	if (!tally->count || wide_is_less(tally->max, max))
		tally->max = max;
}

bool tally_add(struct tally *tally, struct number value, enum tally_detail detail)
{
	struct wide wide = wide_of_number(value);

	widen(tally, wide, wide);
	tally->count++;
	tally->sum = wide_sum(tally->sum, wide);
	return detail < TALLY_POWERS ||
	       add_to_bucket(tally, bucket_index(value, detail == TALLY_POWERS ? 0 : FINE_BITS),
			     value.magnitude, 1);
}

bool tally_merge(struct tally *tally, const struct tally *other)
{
	widen(tally, other->min, other->max);
	tally->count += other->count;
	tally->sum = wide_sum(tally->sum, other->sum);
	for (uint32_t i = 0; i < other->capacity; i++) {
		const struct bucket *bucket = &other->buckets[i];

		if (bucket->count &&
		    !add_to_bucket(tally, bucket->index, bucket->magnitude, bucket->count))
			return false;
	}
	return true;
}

static int compare_buckets(const void *left, const void *right)
{
	const struct bucket *a = left, *b = right;

	return a->count && b->count ? a->index - b->index : !a->count - !b->count;
}

void tally_sort(struct tally *tally)
{
	if (tally->capacity)
		qsort(tally->buckets, tally->capacity, sizeof(*tally->buckets), compare_buckets);
}

struct wide tally_percentile(const struct tally *tally, unsigned int percent)
{
	uint64_t rank = (tally->count * percent + 99) / 100;
	const struct bucket *bucket = tally->buckets;

	if (rank == 1 || rank == tally->count)
		return rank == 1 ? tally->min : tally->max;
	for (; rank > bucket->count; bucket++)
		rank -= bucket->count;
	return wide_of_number((struct number){ bucket->magnitude, bucket->index < 0 });
}
