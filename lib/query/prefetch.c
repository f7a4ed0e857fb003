// SPDX-License-Identifier: LGPL-2.1-or-later
#include "query/prefetch.h"

#include <sys/queue.h>

/* A range takes about this many blocks from a lone stream, and fewer from each of many. */
#define BLOCKS_PER_RANGE 3

enum slot_state {
	SLOT_EMPTY,
	SLOT_LISTED,
	SLOT_LOADING,
	SLOT_LOADED,
};

struct slot {
	TAILQ_ENTRY(slot) link;
	enum slot_state state;
	struct cpu_stream *stream;
	uint64_t number;
	struct block *block;
};

struct prefetched_stream {
	struct cpu_stream base;
	struct cpu_stream *inner;
	struct prefetcher *prefetcher;
	struct slot *slots; /* block N has slot N % depth */
};

struct prefetcher {
	bool is_backward;
	size_t count, depth;
	struct slot *slots;

	pthread_mutex_t lock;
	pthread_cond_t has_loaded;
	TAILQ_HEAD(, slot) listed;
	size_t footprint;
	struct prefetched_stream streams[];
};

/* Gives its block, if it has one. It is not being loaded. */
static struct block *empty_slot(struct prefetcher *prefetcher, struct slot *slot)
{
	if (slot->state == SLOT_LISTED)
		TAILQ_REMOVE(&prefetcher->listed, slot, link);
	slot->state = SLOT_EMPTY;
	prefetcher->footprint -= slot->block ? slot->block->footprint : 0;
	return take_ptr(slot->block);
}

static void list_following(struct prefetched_stream *stream, uint64_t number)
{
	struct prefetcher *prefetcher = stream->prefetcher;

	for (size_t i = 0; i < prefetcher->depth; i++) {
		struct slot *slot;

		if (prefetcher->is_backward ? number-- == stream->base.first :
					      ++number == stream->base.end)
			return;
		slot = &stream->slots[number % prefetcher->depth];
		if (slot->state == SLOT_LOADING || (slot->state && slot->number == number))
			continue;
		block_unref(empty_slot(prefetcher, slot));
		*slot = (struct slot){ .state = SLOT_LISTED,
				       .stream = stream->inner,
				       .number = number };
		TAILQ_INSERT_TAIL(&prefetcher->listed, slot, link);
	}
}

static bool take_loaded(struct prefetched_stream *stream, uint64_t number, struct block **ret)
{
	struct prefetcher *prefetcher = stream->prefetcher;
	struct slot *slot = &stream->slots[number % prefetcher->depth];
	bool is_loaded;

	guard(&prefetcher->lock);
	while (slot->state == SLOT_LOADING && slot->number == number)
		pthread_cond_wait(&prefetcher->has_loaded, &prefetcher->lock);
	is_loaded = slot->state == SLOT_LOADED && slot->number == number;
	if (slot->number == number)
		*ret = empty_slot(prefetcher, slot);
	list_following(stream, number);
	return is_loaded;
}

static int get(struct cpu_stream *base, uint64_t *number, struct block **ret)
{
	struct prefetched_stream *stream = container_of(base, struct prefetched_stream, base);

	return take_loaded(stream, *number, ret) ?
		       0 :
		       stream->inner->ops->get(stream->inner, number, ret);
}

static uint64_t find(struct cpu_stream *base, struct position position)
{
	struct cpu_stream *inner = container_of(base, struct prefetched_stream, base)->inner;

	return inner->ops->find(inner, position);
}

struct prefetcher *prefetcher_create(struct cpu_stream *const *streams, size_t count,
				     bool is_backward, size_t threads)
{
	static const struct cpu_stream_ops ops = { .get = get, .find = find };
	size_t depth = MIN(BLOCKS_PER_RANGE * threads, PREFETCH_MAX_BLOCKS / count);
	struct prefetcher *prefetcher =
		calloc(1, sizeof(*prefetcher) + count * sizeof(*prefetcher->streams));
	struct slot *slots = prefetcher ? calloc(count * depth, sizeof(*slots)) : NULL;

	if (!slots) {
		free(prefetcher);
		return NULL;
	}
	*prefetcher = (struct prefetcher){ is_backward, count, depth, .slots = slots };
	pthread_mutex_init(&prefetcher->lock, NULL);
	pthread_cond_init(&prefetcher->has_loaded, NULL);
	TAILQ_INIT(&prefetcher->listed);
	for (size_t i = 0; i < count; i++) {
		prefetcher->streams[i] =
			(struct prefetched_stream){ *streams[i], streams[i], prefetcher,
						    slots + i * depth };
		prefetcher->streams[i].base.ops = &ops;
	}
	return prefetcher;
}

void prefetcher_destroy(struct prefetcher *prefetcher)
{
	if (!prefetcher)
		return;
	for (size_t i = 0; i < prefetcher->count * prefetcher->depth; i++)
		block_unref(prefetcher->slots[i].block);
	free(prefetcher->slots);
	free(prefetcher);
}

struct cpu_stream *prefetcher_stream(struct prefetcher *prefetcher, size_t index)
{
	return &prefetcher->streams[index].base;
}

void prefetcher_load(struct prefetcher *prefetcher)
{
	struct slot *slot;

	guard(&prefetcher->lock);
	while ((slot = TAILQ_FIRST(&prefetcher->listed))) {
		uint64_t number = slot->number;
		struct block *block = NULL;
		int err;

		TAILQ_REMOVE(&prefetcher->listed, slot, link);
		slot->state = SLOT_LOADING;
		pthread_mutex_unlock(&prefetcher->lock);
		err = slot->stream->ops->get(slot->stream, &number, &block);
		pthread_mutex_lock(&prefetcher->lock);
		slot->state = err ? SLOT_EMPTY : SLOT_LOADED;
		slot->block = block;
		prefetcher->footprint += block ? block->footprint : 0;
		pthread_cond_broadcast(&prefetcher->has_loaded);
	}
}

size_t prefetcher_footprint(struct prefetcher *prefetcher)
{
	guard(&prefetcher->lock);
	return prefetcher->footprint;
}
