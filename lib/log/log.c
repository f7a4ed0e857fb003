// SPDX-License-Identifier: LGPL-2.1-or-later
#include "log/log.h"

#define FIRST_CAPACITY 16
#define CAPTURED_PER_KEEP 4
#define MIN_BLOCKS_PER_KEEP 64
#define MAX_BLOCK_SIZE (256 * KIB)

void store_init(struct store *store, uint64_t keep, uint64_t frozen_max)
{
	*store = (struct store){ .keep = keep, .frozen_max = frozen_max, .spill_max = SPILL_MAX };
	pthread_mutex_init(&store->lock, NULL);
}

static uint64_t keep_limit(const struct store *store)
{
	return store->keep ?: MAX(DEFAULT_MIN_KEEP, 2 * store->ring_sizes);
}

struct store_usage store_usage(struct store *store)
{
	uint64_t keep;

	guard(&store->lock);
	keep = keep_limit(store);
	return (struct store_usage){
		keep, store->kept,
		store->frozen_max ?: CAPTURED_PER_KEEP * MIN(keep, UINT64_MAX / CAPTURED_PER_KEEP),
		store->captured
	};
}

bool store_is_tight(struct store *store)
{
	guard(&store->lock);
	return keep_limit(store) < 2 * store->ring_sizes;
}

static size_t block_size(const struct store *store)
{
	return MAX(MIN(keep_limit(store) / MIN_BLOCKS_PER_KEEP, MAX_BLOCK_SIZE), BLOCK_TARGET_SIZE);
}

size_t store_block_size(struct store *store)
{
	guard(&store->lock);
	return block_size(store);
}

static struct block *block_at(const struct log *log, uint64_t number)
{
	return log->blocks[number & (log->capacity - 1)];
}

static size_t cost_of(const struct block *block)
{
	return block->footprint + 2 * sizeof(struct block *);
}

static void drop_oldest(struct log *log)
{
	struct block *block = block_at(log, log->first++);

	log->dropped_origin = block->origin;
	log->dropped_last = block_last_position(block);
	if (log->visible < log->first) {
		log->visible = log->first;
		log->base = log->dropped_last;
		log->forgotten = (struct forgotten){ true, LOSS_SLOW_READER, log->dropped_last };
	}
	log->store->kept -= cost_of(block);
	block_unref(block);
}

void log_init(struct log *log, struct store *store)
{
	guard(&store->lock);
	*log = (struct log){ .store = store };
	LIST_INSERT_HEAD(&store->logs, log, link);
}

void log_deinit(struct log *log)
{
	guard(&log->store->lock);
	while (log->first < log->end)
		drop_oldest(log);
	log->store->ring_sizes -= log->ring_size;
	LIST_REMOVE(log, link);
	free(log->blocks);
}

void log_set_ring_size(struct log *log, uint64_t size)
{
	guard(&log->store->lock);
	log->store->ring_sizes += size - log->ring_size;
	log->ring_size = size;
}

static const struct follower *foremost(const struct log *log)
{
	const struct follower *follower, *best = NULL;

	LIST_FOREACH(follower, &log->followers, link)
		if (!best || follower->next > best->next ||
		    (follower->next == best->next &&
		     follower->consumer->active_at > best->consumer->active_at))
			best = follower;
	return best;
}

enum claim {
	CLAIM_NONE,	 /* every reader has read it */
	CLAIM_STRAGGLER, /* only readers that another has overtaken still need it */
	CLAIM_IDLER,	 /* its log's foremost reader needs it, but has been idle for longer */
	CLAIM_FIRM,
};

/* How much the oldest block of @log is wanted, set against @consumer's need for room. */
static enum claim claim_on_oldest(const struct log *log, const struct consumer *consumer)
{
	const struct follower *follower, *leader = foremost(log);
	bool is_wanted = false;

	LIST_FOREACH(follower, &log->followers, link) {
		if (MIN(follower->next, follower->pinned) > log->first)
			continue;
		if (follower->consumer == consumer)
			return CLAIM_FIRM;
		is_wanted = true;
	}
	if (!is_wanted)
		return CLAIM_NONE;
	if (MIN(leader->next, leader->pinned) > log->first)
		return CLAIM_STRAGGLER;
	return consumer && leader->consumer->active_at < consumer->active_at ? CLAIM_IDLER :
									       CLAIM_FIRM;
}

/* Drops the oldest of the least wanted blocks, until @room is free. */
static bool evict(struct store *store, const struct consumer *consumer, size_t room)
{
	while (store->kept && store->kept + room > keep_limit(store)) {
		enum claim lowest = CLAIM_FIRM;
		struct log *log, *victim = NULL;

		LIST_FOREACH(log, &store->logs, link) {
			enum claim claim =
				log->first < log->end ? claim_on_oldest(log, consumer) : CLAIM_FIRM;

			if (claim < lowest || (victim && claim == lowest &&
					       block_at(log, log->first)->seen_at <
						       block_at(victim, victim->first)->seen_at)) {
				lowest = claim;
				victim = log;
			}
		}
		if (!victim)
			return false;
		drop_oldest(victim);
	}
	return true;
}

void store_set_limits(struct store *store, uint64_t keep, uint64_t frozen_max)
{
	guard(&store->lock);
	store->keep = keep;
	store->frozen_max = frozen_max;
	evict(store, NULL, 0);
}

bool log_make_room(struct log *log, uint64_t size)
{
	const struct follower *leader;

	guard(&log->store->lock);
	leader = foremost(log);
	return leader && evict(log->store, leader->consumer, MIN(size, block_size(log->store)));
}

bool log_has_room(struct log *log, uint64_t size)
{
	const struct follower *leader;

	guard(&log->store->lock);
	leader = foremost(log);
	return !leader || leader->next == log->end || evict(log->store, leader->consumer, size);
}

static int grow(struct log *log)
{
	size_t capacity = MAX(2 * log->capacity, FIRST_CAPACITY);
	struct block **blocks = calloc(capacity, sizeof(struct block *));

	if (!blocks)
		return -ENOMEM;
	for (uint64_t number = log->first; number < log->end; number++)
		blocks[number & (capacity - 1)] = block_at(log, number);
	free(log->blocks);
	log->blocks = blocks;
	log->capacity = capacity;
	return 0;
}

int log_append(struct log *log, struct block *block, const struct consumer *consumer)
{
	guard(&log->store->lock);
	if (!consumer && foremost(log))
		consumer = foremost(log)->consumer;
	evict(log->store, consumer, cost_of(block));
	if (log->end - log->first == log->capacity && grow(log)) {
		block_unref(block);
		return -ENOMEM;
	}
	log->blocks[log->end++ & (log->capacity - 1)] = block;
	log->store->kept += cost_of(block);
	loss_totals_add_block(&log->losses, block);
	return 0;
}

static void drop_hidden(struct log *log)
{
	while (log->first < log->visible && claim_on_oldest(log, NULL) == CLAIM_NONE)
		drop_oldest(log);
}

void log_begin(struct log *log, struct position base)
{
	guard(&log->store->lock);
	log->base = base;
}

void log_hide(struct log *log, struct position last)
{
	guard(&log->store->lock);
	log->visible = log->end;
	log->base = (struct position){ .stream_id = last.stream_id, .seq = last.seq };
	log->forgotten = (struct forgotten){ true, LOSS_RESET, last };
	log->losses.latest = last.time;
	drop_hidden(log);
}

void log_follow(struct log *log, struct follower *follower, struct cpu_stream *stream)
{
	guard(&log->store->lock);
	follower->next = stream->first = log->visible;
	follower->seq = log->base.seq;
	follower->pinned = UINT64_MAX;
	follower->consumer->active_at = monotonic_now();
	stream->base = log->base;
	stream->is_numbered = true;
	stream->forgotten = log->forgotten;
	LIST_INSERT_HEAD(&log->followers, follower, link);
}

void log_unfollow(struct log *log, struct follower *follower)
{
	guard(&log->store->lock);
	LIST_REMOVE(follower, link);
	drop_hidden(log);
}

void log_pin(struct log *log, struct follower *follower, uint64_t number)
{
	guard(&log->store->lock);
	follower->pinned = number;
}

/*
 * Makes the gap for a follower whose next block was dropped. It stands just after the last dropped
 * block.
 */
static struct block *skip_ahead(struct log *log, struct follower *follower)
{
	struct position last = log->dropped_last;
	struct gap gap = { .lost = seq_distance(follower->seq, last.seq),
			   .cause = LOSS_SLOW_READER };
	struct block *block;

	/*
	 * The dropped blocks may have held only a gap of unknown size, which takes no sequence
	 * numbers.
	 */
	gap.lost = gap.lost ?: LOST_UNKNOWN;
	/* A sample's stacks take numbers too, so those do not count samples. */
	if (log->dropped_origin.kind == STREAM_PERF)
		gap.lost = LOST_UNKNOWN;
	block = block_of_gaps(&log->dropped_origin, last.seq - gap_seq_count(gap),
			      &(struct timed_gap){ gap, last.time }, 1);
	if (block)
		loss_totals_add(&log->losses, gap, 0);
	return block;
}

int log_take(struct log *log, struct follower *follower, uint64_t *number, struct block **ret)
{
	guard(&log->store->lock);
	follower->consumer->active_at = monotonic_now();
	if (*number == log->end)
		return -EAGAIN;
	if (*number < log->first) {
		*ret = skip_ahead(log, follower);
		if (!*ret)
			return -ENOMEM;
		*number = log->first - 1;
	} else {
		*ret = block_ref(block_at(log, *number));
	}
	follower->next = *number + 1;
	follower->seq = block_last_position(*ret).seq;
	if (log->is_transient)
		log->visible = follower->next;
	drop_hidden(log);
	return 0;
}

uint64_t log_find(struct log *log, struct follower *follower, struct position position)
{
	uint64_t low, high;

	guard(&log->store->lock);
	if (follower->next < log->first)
		return follower->next;
	for (low = follower->next, high = log->end; low < high;) {
		uint64_t middle = low + (high - low) / 2;

		if (position_compare(block_last_position(block_at(log, middle)), position) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	if (low > follower->next)
		follower->seq = block_last_position(block_at(log, low - 1)).seq;
	follower->next = low;
	return low;
}

uint64_t log_active_at(struct log *log)
{
	guard(&log->store->lock);
	return foremost(log) ? foremost(log)->consumer->active_at : 0;
}

uint64_t log_count_unread(struct log *log, const struct follower *follower)
{
	guard(&log->store->lock);
	return log->end - follower->next;
}

void log_add_losses(struct log *log, struct loss_totals *totals)
{
	guard(&log->store->lock);
	loss_totals_merge(totals, &log->losses);
	totals->latest = MAX(totals->latest, log->forgotten.last.time);
}
