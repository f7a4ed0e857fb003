// SPDX-License-Identifier: LGPL-2.1-or-later
#include "log/frozen.h"

#include <inttypes.h>

struct frozen_track {
	struct track track;
	struct store *store;
	struct buf blocks; /* of struct block *, each a reference from track.first on */
	uint64_t events;   /* in the blocks held, before block @counted */
	uint64_t counted;
};

static struct block *block_at(struct track *track, uint64_t number)
{
	return ((struct block **)(void *)container_of(track, struct frozen_track, track)
			->blocks.data)[number];
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static int frozen_get(struct track *track, uint64_t *number, struct block **ret)
{
	*ret = block_ref(block_at(track, *number));
	return 0;
}

static uint64_t frozen_find(struct track *track, struct position position)
{
	uint64_t low = track->first, high = track->end;

	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (position_compare(block_last_position(block_at(track, middle)), position) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* A block that several files hold is counted once. */
static bool charge(struct store *store, struct block *block, uint64_t limit)
{
	guard(&store->lock);
	if (!block->frozen_refs && store->frozen + block->footprint > limit)
		return false;
	if (!block->frozen_refs++)
		store->frozen += block->footprint;
	return true;
}

static void refund(struct store *store, struct block *block)
{
	guard(&store->lock);
	if (!--block->frozen_refs)
		store->frozen -= block->footprint;
}

void frozen_track_skip(struct frozen_track *frozen, const struct block *block)
{
	if (block->is_numbered)
		frozen->track.base = block_last_position(block);
}

static void drop_first(struct frozen_track *frozen)
{
	struct block *block = block_at(&frozen->track, frozen->track.first++);

	frozen_track_skip(frozen, block);
	refund(frozen->store, block);
	block_unref(block);
}

void frozen_track_clear(struct frozen_track *frozen)
{
	while (frozen->track.first < frozen->track.end)
		drop_first(frozen);
	frozen->track.first = frozen->track.end = frozen->events = frozen->counted = 0;
	buf_clear(&frozen->blocks);
}

static void frozen_destroy(struct track *track)
{
	struct frozen_track *frozen = container_of(track, struct frozen_track, track);

	frozen_track_clear(frozen);
	buf_deinit(&frozen->blocks);
	free(frozen);
}

struct frozen_track *frozen_track_create(struct store *store, uint32_t cpu)
{
	static const struct track_ops ops = { frozen_get, frozen_find, frozen_destroy };
	struct frozen_track *frozen = calloc(1, sizeof(*frozen));

	if (frozen) {
		frozen->track = (struct track){ .ops = &ops, .cpu = cpu };
		frozen->store = store;
	}
	return frozen;
}

struct track *frozen_track_base(struct frozen_track *frozen)
{
	return frozen ? &frozen->track : NULL;
}

static int refuse(uint64_t limit, struct error *error)
{
	return fail(error, -ENOMEM,
		    "open files would hold over frozen_max=%" PRIu64
		    " bytes: close some, narrow this one with last=1s, or raise the limit",
		    limit);
}

int frozen_track_check_room(const struct frozen_track *frozen, uint64_t size, struct error *error)
{
	struct store_usage usage = store_usage(frozen->store);

	return usage.frozen + size > usage.frozen_max ? refuse(usage.frozen_max, error) : 0;
}

int frozen_track_add(struct frozen_track *frozen, struct block *block, struct error *error)
{
	uint64_t limit = store_usage(frozen->store).frozen_max;
	struct track *track = &frozen->track;
	int err = 0;

	if (!buf_reserve(&frozen->blocks, sizeof(struct block *)))
		err = fail_no_memory(error);
	else if (!charge(frozen->store, block, limit))
		err = refuse(limit, error);
	if (err) {
		block_unref(block);
		return err;
	}
	/* Events may have been passed over without making blocks of them. */
	if (track->first == track->end && block->is_numbered &&
	    block->base_seq != track->base.seq) {
		track->base = block_position(block, block->entries);
		track->base.seq = block->base_seq;
	}
	buf_add(&frozen->blocks, &block, sizeof(struct block *));
	track->end++;
	return 0;
}

static uint32_t events_in(const struct block *block)
{
	return block->entry_count - block->gap_count;
}

void frozen_track_keep_last(struct frozen_track *frozen, uint64_t count)
{
	struct track *track = &frozen->track;

	for (; frozen->counted < track->end; frozen->counted++)
		frozen->events += events_in(block_at(track, frozen->counted));
	while (track->first + 1 < track->end &&
	       frozen->events - events_in(block_at(track, track->first)) >= count) {
		frozen->events -= events_in(block_at(track, track->first));
		drop_first(frozen);
	}
}
