// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Puts each CPU's samples in the order of time, in a temporary file. perf writes a ring at a time,
 * forward or backward, so most chunks need only be sorted by themselves and then listed in order.
 * Those that overlap are merged, in memory that grows with how many do so at once.
 */
#pragma once

#include "base/cpu_set.h"
#include "block/block.h"
#include "source/perf/appender.h"

/*
 * A sample is followed by its frames, of 8 bytes each, and then its record, padded to four. A gap
 * is followed by a struct gap.
 */
struct __attribute__((packed, may_alias)) sorted_sample {
	uint64_t time;
	int32_t pid;
	int32_t tgid;
	uint16_t frame_count;
	uint16_t record_size; /* 0 for a gap */
};

static inline size_t sorted_size(const struct sorted_sample *sample)
{
	return sizeof(*sample) +
	       (sample->record_size ? sample->frame_count * sizeof(uint64_t) + sample->record_size :
				      sizeof(struct gap));
}

struct sorted_chunk {
	uint64_t offset;
	uint64_t first_time;
	uint64_t last_time;
	uint32_t size;
};

struct sorted_cpu {
	ARRAY(struct sorted_chunk) chunks;
	struct buf pending;
	uint64_t last_time; /* in @pending */
	bool is_in_disorder;
};

/* All zeroes but for the file's descriptor, which it borrows, is an empty one. */
struct sorter {
	struct appender file;
	uint64_t size;
	struct sorted_cpu *cpus[MAX_CPUS]; /* each is made when it is first met */
	struct buf spare;
};

void sorter_deinit(struct sorter *sorter);

/* @sample has the sizes of the other two, but that of the record may be rounded up to four. */
int sorter_add(struct sorter *sorter, uint32_t cpu, const struct sorted_sample *sample,
	       struct bytes frames, struct bytes record);
/* @tag takes the place of a pid. */
int sorter_add_gap(struct sorter *sorter, uint32_t cpu, uint64_t time, int32_t tag, struct gap gap);

/* After this the chunks are in order, and immutable. -E2BIG if too many overlap. */
int sorter_finish(struct sorter *sorter);

/* Appends a chunk's samples to @out. */
int sorter_read(const struct sorter *sorter, const struct sorted_chunk *chunk, struct buf *out);

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares. */
#define for_each_sorted(sample, buf)                                         \
	for (const struct sorted_sample *sample = (const void *)(buf)->data; \
	     (buf)->len && (const char *)sample < (buf)->data + (buf)->len;  \
	     sample = (const void *)((const char *)sample + sorted_size(sample)))
/* NOLINTEND(bugprone-macro-parentheses) */
