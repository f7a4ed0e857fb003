/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A block is a stretch of one stream: its records as the kernel wrote them, an index of its
 * events and gaps, and the names of its tasks. It is checked once, when built, and immutable from
 * then on, so any thread with a reference may read it and trust it.
 */
#pragma once

#include <stdatomic.h>

#include "block/clock.h"
#include "block/pool.h"
#include "block/stream_id.h"
#include "block/subbuf.h"
#include "decode/catalog.h"

/* The record bytes of a usual block. It ends with a sub-buffer, and a backlog's are larger. */
#define BLOCK_TARGET_SIZE (64 * KIB)
#define BLOCK_MAX_SIZE (16 * MIB)

enum loss_cause {
	LOSS_OVERRUN,
	LOSS_DROPPED,
	LOSS_OTHER_CONSUMER,
	LOSS_SLOW_READER,
	LOSS_RESET,
	LOSS_DAMAGED,
	LOSS_TRUNCATED,
	LOSS_LATE,
	LOSS_MISSED,
	/* These two are of samples or of their stacks alone, and hide no other event. */
	LOSS_SAMPLES,
	LOSS_THROTTLED,
	LOSS_CAUSE_COUNT,
};

const char *loss_cause_name(enum loss_cause cause);

static inline bool loss_is_of_samples(enum loss_cause cause)
{
	return cause == LOSS_SAMPLES || cause == LOSS_THROTTLED;
}

struct gap {
	uint64_t lost; /* may be LOST_UNKNOWN */
	enum loss_cause cause;
	bool was_shown; /* an earlier copy of the ring showed or reported some of its events */
};

/*
 * A stream's events have sequence numbers, which lost events use up too. So the difference of two
 * is how many events were written between them, if they are of the same run: a reset starts
 * another.
 */
#define SEQ_COUNT_BITS 44

static inline uint64_t seq_run(uint64_t seq)
{
	return seq >> SEQ_COUNT_BITS;
}

static inline uint64_t seq_run_start(uint64_t run)
{
	return run << SEQ_COUNT_BITS;
}

/* How many events come after @from, up to @to. May be LOST_UNKNOWN. */
static inline uint64_t seq_distance(uint64_t from, uint64_t to)
{
	return seq_run(from) == seq_run(to) && from <= to ? to - from : LOST_UNKNOWN;
}

/* How many sequence numbers a gap takes. One of unknown size takes none. */
static inline uint64_t gap_seq_count(struct gap gap)
{
	return gap.lost == LOST_UNKNOWN ? 0 : gap.lost;
}

struct block_gap {
	struct gap gap;
	uint32_t entry;
	uint64_t seq_count; /* the sequence numbers that the block has used, up to this gap's end */
};

struct task {
	int32_t pid;
	char name[TASK_NAME_SIZE]; /* NUL-padded; empty if unknown */
	int32_t tgid;		   /* its process; 0 if unknown */
};

/* What the kernel prints for it: its name, "<idle>" or "<...>". */
const char *task_display_name(const struct task *task);

/* What the kernel itself calls it, as in sched_switch. Returns @name. */
char *idle_task_name(uint32_t cpu, char name[TASK_NAME_SIZE]);

/* An event or a gap. A gap has the time of the event after it, or of when it was noticed. */
struct block_entry {
	uint64_t time;
	uint64_t offset : 24; /* of the payload in data[]; for a gap, its index in gaps[] */
	uint64_t size : 24;   /* of the payload; 0 for a gap */
	uint64_t task : 16;   /* index in tasks[] */
};

static inline void entry_set(struct block_entry *entry, uint64_t time, uint32_t offset,
			     uint32_t size, uint16_t task)
{
	struct block_entry value = { time, offset, size, task };

	/* Assigning it would write the bit-fields one by one, and stall on each. */
	memcpy(entry, &value, sizeof(value));
}

/* The records that came from one sub-buffer. Other bytes may lie between two slices. */
struct block_slice {
	uint64_t time;
	uint32_t offset;
	uint32_t len;
	uint32_t first_entry;
	uint32_t entry_count; /* all events, and at least one */
};

/* Where a block belongs. */
struct block_origin {
	uint32_t cpu;
	uint32_t clock_epoch; /* counts clock changes: times compare only within one */
	struct trace_clock clock;
	enum stream_kind kind;
};

static inline uint32_t origin_stream_id(const struct block_origin *origin)
{
	return stream_id(origin->cpu, origin->kind);
}

struct block {
	atomic_uint refs;
	unsigned int captured_refs; /* the references of files that end; under the store's lock */
	size_t footprint;	    /* bytes of memory */
	size_t own_size;	    /* of the allocation that starts with this struct */
	struct pages *pages;	    /* a reference, if its records are outside that allocation */
	struct block *original; /* of a light copy: a reference to the block that has the rest */

	struct block_origin origin;
	struct abi abi;
	const struct catalog *catalog;
	uint32_t generation; /* of the catalog */
	uint64_t seen_at;    /* monotonic_now() when it left a live ring */

	uint64_t base_seq; /* the sequence number before its first */
	bool is_numbered;  /* if not, the numbers only order its entries, and each uses one */

	bool is_plain;	      /* it has no gap, and its times never step back */
	uint32_t entry_count; /* at least one */
	uint32_t gap_count;
	uint32_t slice_count;
	uint32_t task_count;
	const struct block_entry *entries;
	const uint64_t *seqs; /* each entry's number, if some have been left out; else NULL */
	const struct block_gap *gaps;
	const struct block_slice *slices;
	const struct task *tasks; /* a pid may have several, as before and after an exec */
	const bool *is_stated;	  /* NULL, or for each of those, whether its source gave its name */
	const uint8_t *data;	  /* followed by RECORD_SLACK */
};

struct timed_gap {
	struct gap gap;
	uint64_t time;
};

/* A numbered block of gaps and nothing else. NULL if out of memory. */
struct block *block_of_gaps(const struct block_origin *origin, uint64_t base_seq,
			    const struct timed_gap *gaps, size_t count);

/* The gap at which an answer stops for want of room. NULL if out of memory. */
struct block *block_of_truncation(const struct block_origin *origin, uint64_t base_seq,
				  uint64_t time);

/* A light copy of @block with these tasks, and these entries unless NULL. NULL if out of memory. */
struct block *block_with_tasks(struct block *block, const struct task *tasks, uint32_t task_count,
			       const struct block_entry *entries);

/* Whether they are the same block, or light copies of it. */
static inline bool block_is_same(const struct block *a, const struct block *b)
{
	return a == b || (a && b && a->data && a->data == b->data);
}

struct block *block_ref(struct block *block);
void block_unref(struct block *block);

static inline bool entry_is_gap(const struct block_entry *entry)
{
	return !entry->size;
}

static inline struct record block_record(const struct block *block, const struct block_entry *entry)
{
	const uint8_t *payload = block->data + entry->offset;
	uint16_t id = load_u16(block->abi, payload);

	return (struct record){ catalog_find(block->catalog, id, block->generation), payload,
				entry->size };
}

static inline uint64_t block_last_time(const struct block *block)
{
	return block->entries[block->entry_count - 1].time;
}

/* An event's sequence number, or the last that a gap uses. */
uint64_t block_seq(const struct block *block, const struct block_entry *entry);

struct loss_totals {
	uint64_t lost[LOSS_CAUSE_COUNT];
	uint64_t uncounted; /* gaps of unknown size */
	uint64_t throttled; /* those of them that are LOSS_THROTTLED */
	uint64_t latest;    /* the time of the last gap */
};

void loss_totals_merge(struct loss_totals *totals, const struct loss_totals *more);
void loss_totals_add(struct loss_totals *totals, struct gap gap, uint64_t time);
void loss_totals_add_block(struct loss_totals *totals, const struct block *block);
