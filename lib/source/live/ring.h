/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * One CPU's ring buffer in the kernel: mapped if it can be, else read(). Not thread-safe.
 *
 * A mapping is the safe way to follow a writer, and the only way to look without consuming. But the
 * kernel steps through every event that it hands over that way, where read() swaps a whole
 * sub-buffer. So a large backlog is read() first, and the ring is mapped when that is nearly done.
 */
#pragma once

#include "block/subbuf.h"

/* The first page of a mapping, as in linux/trace_mmap.h, which older systems lack. */
struct ring_meta {
	uint32_t meta_page_size;
	uint32_t meta_struct_len;
	uint32_t subbuf_size;
	uint32_t nr_subbufs;
	uint64_t reader_lost_events;
	uint32_t reader_id;
	uint32_t reader_read;
	uint64_t flags;
	uint64_t entries;
	uint64_t overrun;
	uint64_t read;
};

struct ring {
	int fd;
	int stats_fd;
	struct subbuf_layout layout;
	uint64_t size;

	bool will_map;
	const volatile struct ring_meta *meta; /* NULL if it is not mapped */
	size_t map_size;
	const uint8_t *subbufs;
	uint32_t subbuf_count;

	/* The reader sub-buffer, and how much of it we have had. */
	uint32_t id;
	uint32_t taken;
	uint64_t page_time;
	uint64_t published_loss;
	uint64_t last_read;

	bool was_partial; /* the last read() gave under half a sub-buffer */
};

/* per_cpu/cpuN/stats. The counts are of events, since the last reset. */
struct ring_stats {
	uint64_t queued;
	uint64_t queued_bytes;
	uint64_t overrun;
	uint64_t dropped;
	uint64_t read;
	uint64_t oldest_time; /* no later than the oldest event outside the reader sub-buffer */
	uint64_t now;	      /* no earlier than the clock's reading */
};

struct ring_read {
	struct subbuf subbuf; /* has no records if there were none */
	bool is_mapped;
	bool is_damaged;
	bool is_last;	/* it caught up with the writer */
	bool was_reset; /* noticed before reading: nothing else here is set */

	/* The kernel's counts, just after. */
	bool has_counts;
	uint64_t read;
	uint64_t overrun;
};

/* @dir is the instance's. While it is open, the kernel refuses some changes to the buffer. */
int ring_open(struct ring *ring, int dir, uint32_t cpu, const struct subbuf_layout *layout,
	      bool may_map, struct error *error);
void ring_close(struct ring *ring);

/* Maps it now, if it was going to be. */
void ring_map(struct ring *ring);
/* The same, unless it has a large backlog. */
void ring_map_if_caught_up(struct ring *ring, const struct ring_stats *stats);

/*
 * Consumes what is next, copying it to @page, which has layout.size bytes. Unless @wants_counts,
 * it may leave them out if they are costly and nothing is amiss.
 */
int ring_next(struct ring *ring, uint8_t *page, bool wants_counts, struct ring_read *ret);

int ring_open_stats(int dir, uint32_t cpu);
int ring_read_stats(int stats_fd, struct ring_stats *ret);

/* For a mapped ring. None of these consumes anything. */

struct ring_header {
	uint64_t time;
	uint32_t len;
	uint32_t id;
};

struct ring_header ring_header(const struct ring *ring, uint32_t id);

/* Copies what the sub-buffer has now. False if it has been reused since @header was taken. */
bool ring_copy(const struct ring *ring, struct ring_header header, uint8_t *page,
	       struct subbuf *ret);

/* Forgets what we had of the reader sub-buffer, if a reset has emptied it. */
bool ring_notice_reset(struct ring *ring);
