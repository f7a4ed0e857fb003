/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * What has been taken from the kernel's rings: a log of blocks for each CPU buffer, all in one
 * store that limits their size. Any thread may call anything here; the store has the lock.
 */
#pragma once

#include <sys/queue.h>

#include "block/cpu_stream.h"

#define DEFAULT_MIN_KEEP (64 * MIB)
#define SPILL_MAX (UINT64_C(32) << 30)

/* One of our readers, which may follow several logs. It need not be the one that drains. */
struct consumer {
	_Atomic uint64_t active_at; /* when it last asked for a block, or was waiting for one */
};

struct follower {
	LIST_ENTRY(follower) link;
	struct consumer *consumer;
	uint64_t next;	 /* the number of the first block that it has yet to take */
	uint64_t seq;	 /* the last sequence number before that block */
	uint64_t pinned; /* from this block on, even those that it has taken count as unread */
};

struct log {
	LIST_ENTRY(log) link;
	struct store *store;
	LIST_HEAD(, follower) followers;

	struct block **blocks; /* a ring: block N is at N % capacity */
	size_t capacity;
	uint64_t first;
	uint64_t visible;     /* where a new reader starts */
	struct position base; /* the position before block @visible */
	uint64_t end;

	struct block_origin dropped_origin; /* of block @first - 1 */
	struct position dropped_last;

	bool is_transient; /* it has one reader, so a block can go once that has taken it */
	uint64_t ring_size;
	struct forgotten forgotten;
	struct loss_totals losses;
};

struct store {
	pthread_mutex_t lock;
	LIST_HEAD(, log) logs;
	uint64_t keep;	     /* 0 for the default */
	uint64_t frozen_max; /* 0 for the default */
	uint64_t ring_sizes;
	uint64_t kept;
	uint64_t captured;

	/* How much all spills may have on disk, and how much they have. These need no lock. */
	uint64_t spill_max;
	_Atomic uint64_t spilled;
};

struct store_usage {
	uint64_t keep;
	uint64_t kept;
	uint64_t frozen_max;
	uint64_t captured;
};

void store_init(struct store *store, uint64_t keep, uint64_t frozen_max);
void store_set_limits(struct store *store, uint64_t keep, uint64_t frozen_max);
struct store_usage store_usage(struct store *store);

/* Counts memory that an open file holds against frozen_max=, or refuses with -ENOMEM. */
int store_charge(struct store *store, uint64_t size, struct error *error);
/* Counts it whether there is room or not. */
void store_overdraw(struct store *store, uint64_t size);
void store_refund(struct store *store, uint64_t size);

void log_init(struct log *log, struct store *store);
/* It has no followers. */
void log_deinit(struct log *log);

/* The default limits follow the sizes of the rings that have been read. */
void log_set_ring_size(struct log *log, uint64_t size);

/* Whether keep= is less than the rings could fill. */
bool store_is_tight(struct store *store);

/* The record bytes for a block of a backlog. Larger blocks cost less, but are dropped whole. */
size_t store_block_size(struct store *store);

/*
 * Whether @size bytes, or else a full block, could be appended without taking anything from a
 * reader that has a better claim than this log's foremost. Drops old blocks to make it so.
 */
bool log_make_room(struct log *log, uint64_t size);

/*
 * The same for a writer that cannot wait. There is room too if it has no reader, or one that has
 * taken every block.
 */
bool log_has_room(struct log *log, uint64_t size);

/*
 * Takes the reference to @block. What @consumer (if NULL, the foremost reader) has yet to read is
 * not dropped to make room.
 */
int log_append(struct log *log, struct block *block, const struct consumer *consumer);

/* Sets what the first block will follow. */
void log_begin(struct log *log, struct position base);

/* After a reset at @last, new readers start after everything so far. Followers still finish it. */
void log_hide(struct log *log, struct position last);

/* Starts at the oldest visible block, and says in @stream what came before that. */
void log_follow(struct log *log, struct follower *follower, struct cpu_stream *stream);
void log_unfollow(struct log *log, struct follower *follower);

void log_pin(struct log *log, struct follower *follower, uint64_t number);

/* As cpu_stream_ops.get() and find(), for an endless stream. Both move the follower on. */
int log_take(struct log *log, struct follower *follower, uint64_t *number, struct block **ret);
uint64_t log_find(struct log *log, struct follower *follower, struct position position);

/* When its foremost reader was last active, or 0. */
uint64_t log_active_at(struct log *log);

/* How many blocks @follower has yet to take. */
uint64_t log_count_unread(struct log *log, const struct follower *follower);

static inline bool log_has_more(struct log *log, const struct follower *follower)
{
	return log_count_unread(log, follower);
}

/* Adds this log's losses to @totals. */
void log_add_losses(struct log *log, struct loss_totals *totals);
