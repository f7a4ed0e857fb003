/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The stretch of a file that has been made, or is being made: pieces, in order. Not thread-safe. */
#pragma once

#include <sys/queue.h>
#include <sys/uio.h>

#include "sink/document.h"

#define MAX_SPARE_SLOTS 12

struct slot {
	TAILQ_ENTRY(slot) link;
	struct piece piece;
	bool is_rendered;
	size_t charge;
};

/* The memory of all windows, and some slots to use again. Thread-safe. */
struct stockroom {
	pthread_mutex_t lock;
	struct slot *spares[MAX_SPARE_SLOTS];
	size_t spare_count;
	atomic_size_t in_use;
};

enum pressure {
	PRESSURE_NONE,
	PRESSURE_SOME, /* make nothing that has not been asked for */
	PRESSURE_HIGH, /* keep nothing that can be made again */
};

void stockroom_init(struct stockroom *stockroom);
void stockroom_deinit(struct stockroom *stockroom);
enum pressure stockroom_pressure(struct stockroom *stockroom);

/* A spare one has large buffers already. NULL if out of memory. */
struct slot *slot_take(struct stockroom *stockroom, bool wants_large);
void slot_return(struct stockroom *stockroom, struct slot *slot);

struct window {
	struct stockroom *stockroom;
	TAILQ_HEAD(slot_list, slot) slots;
	uint64_t start;
	uint64_t ready_end;   /* what is before this can be read */
	struct slot *unready; /* the first slot from there on, or NULL */
};

void window_init(struct window *window, struct stockroom *stockroom);

/* Drops everything, and goes on from @offset. Nothing is being rendered. */
void window_reset(struct window *window, uint64_t offset);

void window_append(struct window *window, struct slot *slot);
void window_mark_rendered(struct window *window, struct slot *slot);

/* Drops the pieces that end at or before @offset. */
void window_drop_before(struct window *window, uint64_t offset);

/* Shrinks to the last few bytes that are ready. */
void window_keep_tail(struct window *window);

/* Points at most *@count @vectors at what is ready of a range. Returns how many bytes that is. */
size_t window_gather(const struct window *window, uint64_t offset, size_t size,
		     struct iovec *vectors, int *count);
