/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * What is kept of a group's values. Their spread is a sparse histogram: each power of two is cut
 * into equal buckets, and only those that have a value take memory. All zeroes is an empty tally.
 */
#pragma once

#include "summary/wide.h"

enum tally_detail {
	TALLY_COUNT,
	TALLY_SUM,	   /* and the minimum and maximum */
	TALLY_POWERS,	   /* and a bucket for each power of two */
	TALLY_PERCENTILES, /* and 256 for each, so that a bucket's values are within 0.4% */
};

struct bucket {
	uint64_t magnitude; /* the largest that it has had */
	uint64_t count : 48;
	int64_t index : 16; /* it rises with the values, and has their sign */
};

struct tally {
	uint64_t count;
	struct wide sum;
	struct wide min;
	struct wide max;
	struct bucket *buckets; /* a hash table by index, until it is sorted */
	uint32_t bucket_count;
	uint32_t capacity;
};

void tally_deinit(struct tally *tally);

/* Both return false if out of memory. With TALLY_COUNT, the caller raises @count itself. */
bool tally_add(struct tally *tally, struct number value, enum tally_detail detail);
bool tally_merge(struct tally *tally, const struct tally *other);

static inline size_t tally_footprint(const struct tally *tally)
{
	return tally->capacity * sizeof(struct bucket);
}

/* Puts the buckets first, and in rising order. Nothing may be added afterwards. */
void tally_sort(struct tally *tally);

/* Of a sorted tally, by nearest rank. It is always one of the values that were added. */
struct wide tally_percentile(const struct tally *tally, unsigned int percent);
