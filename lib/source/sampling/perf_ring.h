/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One CPU's perf ring buffer, and the events that write to it. For one thread at a time. */
#pragma once

#include <linux/perf_event.h>

#include "base/array.h"
#include "decode/record.h"

/* Every event has these, so a record's task, time and event can be found before it is parsed. */
#define RING_SAMPLE_TYPE \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

#define PERF_RECORD_MAX_SIZE (64 * KIB)
#define PERF_READS_LOST (1U << 4) /* PERF_FORMAT_LOST, which is newer than some headers */

struct ring_writer {
	int fd;
	uint64_t id;
};

struct perf_ring {
	int fd; /* of an event that only holds the ring, or -1 */
	uint32_t cpu;
	struct perf_event_mmap_page *page;
	const uint8_t *data;
	size_t size;
	ARRAY(struct ring_writer) writers; /* by rising id */

	/* These count bytes since it began. */
	uint64_t released; /* the kernel may write over what is before this */
	uint64_t tail;	   /* the next record to read */
	uint64_t head;	   /* as of the last perf_ring_look() */
};

/* What every record starts or ends with. */
struct ring_record {
	struct perf_event_header header;
	uint64_t id; /* of the event that we opened, even if a child's copy of that wrote it */
	uint64_t time;
	int32_t tgid;
	int32_t pid;
};

/* Returns a descriptor, or a negative errno. */
int perf_event_open(struct perf_event_attr *attr, pid_t pid, int cpu);

/* @size is a power of two. -EPERM if that is more than the user may lock. */
int perf_ring_open(struct perf_ring *ring, size_t size, int32_t clockid);
/* It keeps its CPU, and can be opened again. */
void perf_ring_close(struct perf_ring *ring);

/* Takes @fd, which is an event of the ring's CPU and clock. */
int perf_ring_add_writer(struct perf_ring *ring, int fd);
/* How many were added before the one with @id. */
size_t perf_ring_find_writer(const struct perf_ring *ring, uint64_t id);
void perf_ring_stop_writers(const struct perf_ring *ring);
/* Closes all but the first @kept. */
void perf_ring_close_writers(struct perf_ring *ring, size_t kept);

/* Where the kernel has written up to by now. */
static inline uint64_t perf_ring_written(const struct perf_ring *ring)
{
	return __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
}

static inline void perf_ring_look(struct perf_ring *ring)
{
	ring->head = perf_ring_written(ring);
}

/* @at is where a record starts. */
struct ring_record perf_ring_peek(const struct perf_ring *ring, uint64_t at);
/* What follows its header. That is copied to @scratch if it wraps. */
struct bytes perf_ring_body(const struct perf_ring *ring, uint64_t at,
			    uint8_t scratch[PERF_RECORD_MAX_SIZE]);

/* Whether a record of @size may have found no room, since the last release. */
static inline bool perf_ring_is_full(const struct perf_ring *ring, size_t size)
{
	return perf_ring_written(ring) - ring->released + size >= ring->size;
}

/* Gives back the room of what has been read. Returns whether it was full until then. */
bool perf_ring_release(struct perf_ring *ring, size_t size);

/* How many records its writers have ever lost, or 0 before Linux 6.0. It interrupts their CPU. */
uint64_t perf_ring_count_lost(const struct perf_ring *ring);

/* For how long its first writer, which has PERF_FORMAT_TOTAL_TIME_ENABLED, has been on. Or 0. */
uint64_t perf_ring_time_enabled(const struct perf_ring *ring);
