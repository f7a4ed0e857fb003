// SPDX-License-Identifier: LGPL-2.1-or-later
#include "log/captured.h"

#include <inttypes.h>

#include "base/array.h"
#include "task/stamp.h"

struct captured_stream {
	struct cpu_stream stream;
	struct store *store;
	struct task_store *tasks;     /* a reference, or NULL */
	ARRAY(struct block *) blocks; /* each a reference, from stream.first on */
	uint64_t events;	      /* in the blocks held, before block @counted */
	uint64_t counted;
};

static struct block *block_at(struct cpu_stream *stream, uint64_t number)
{
	return container_of(stream, struct captured_stream, stream)->blocks.items[number];
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static int captured_get(struct cpu_stream *stream, uint64_t *number, struct block **ret)
{
	*ret = block_ref(block_at(stream, *number));
	if (!task_stamp(container_of(stream, struct captured_stream, stream)->tasks, ret))
		return 0;
	block_unref(take_ptr(*ret));
	return -ENOMEM;
}

static uint64_t captured_find(struct cpu_stream *stream, struct position position)
{
	uint64_t low = stream->first, high = stream->end;

	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (position_compare(block_last_position(block_at(stream, middle)), position) < 0)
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
	if (!block->captured_refs && store->captured + block->footprint > limit)
		return false;
	if (!block->captured_refs++)
		store->captured += block->footprint;
	return true;
}

static void refund(struct store *store, struct block *block)
{
	guard(&store->lock);
	if (!--block->captured_refs)
		store->captured -= block->footprint;
}

void captured_stream_skip(struct captured_stream *captured, const struct block *block)
{
	if (block->is_numbered)
		captured->stream.base = block_last_position(block);
}

static void drop_first(struct captured_stream *captured)
{
	struct block *block = block_at(&captured->stream, captured->stream.first++);

	captured_stream_skip(captured, block);
	refund(captured->store, block);
	block_unref(block);
}

void captured_stream_clear(struct captured_stream *captured)
{
	while (captured->stream.first < captured->stream.end)
		drop_first(captured);
	captured->stream.first = captured->stream.end = captured->events = captured->counted = 0;
	captured->blocks.count = 0;
}

static void captured_destroy(struct cpu_stream *stream)
{
	struct captured_stream *captured = container_of(stream, struct captured_stream, stream);

	captured_stream_clear(captured);
	array_deinit(&captured->blocks);
	task_store_unref(captured->tasks);
	free(captured);
}

struct captured_stream *captured_stream_create(struct store *store, uint32_t stream_id)
{
	static const struct cpu_stream_ops ops = { captured_get, captured_find, captured_destroy };
	struct captured_stream *captured = calloc(1, sizeof(*captured));

	if (captured) {
		captured->stream = (struct cpu_stream){ .ops = &ops,
							.cpu = stream_id_cpu(stream_id),
							.kind = stream_id_kind(stream_id) };
		captured->store = store;
	}
	return captured;
}

struct cpu_stream *captured_stream_base(struct captured_stream *captured)
{
	return captured ? &captured->stream : NULL;
}

static int refuse(uint64_t limit, struct error *error)
{
	return fail(error, -ENOMEM,
		    "open files would hold over frozen_max=%" PRIu64
		    " bytes: close some, or narrow this one with last=",
		    limit);
}

int store_charge(struct store *store, uint64_t size, struct error *error)
{
	uint64_t limit = store_usage(store).frozen_max;

	guard(&store->lock);
	if (store->captured + size > limit)
		return refuse(limit, error);
	store->captured += size;
	return 0;
}

void store_overdraw(struct store *store, uint64_t size)
{
	guard(&store->lock);
	store->captured += size;
}

void store_refund(struct store *store, uint64_t size)
{
	guard(&store->lock);
	store->captured -= size;
}

int captured_stream_check_room(const struct captured_stream *captured, uint64_t size,
			       struct error *error)
{
	struct store_usage usage = store_usage(captured->store);

	return usage.captured + size > usage.frozen_max ? refuse(usage.frozen_max, error) : 0;
}

int captured_stream_add(struct captured_stream *captured, struct block *block, struct error *error)
{
	uint64_t limit = store_usage(captured->store).frozen_max;
	struct cpu_stream *stream = &captured->stream;
	int err = 0;

	if (!array_reserve(&captured->blocks, 1))
		err = fail_no_memory(error);
	else if (!charge(captured->store, block, limit))
		err = refuse(limit, error);
	if (err) {
		block_unref(block);
		return err;
	}
	/* Events may have been passed over without making blocks of them. */
	if (stream->first == stream->end && block->is_numbered &&
	    block->base_seq != stream->base.seq) {
		stream->base = block_position(block, block->entries);
		stream->base.seq = block->base_seq;
	}
	array_put(&captured->blocks, block);
	stream->end++;
	return 0;
}

static uint32_t events_in(const struct block *block)
{
	return block->entry_count - block->gap_count;
}

void captured_stream_keep_last(struct captured_stream *captured, uint64_t count)
{
	struct cpu_stream *stream = &captured->stream;

	for (; captured->counted < stream->end; captured->counted++)
		captured->events += events_in(block_at(stream, captured->counted));
	while (stream->first + 1 < stream->end &&
	       captured->events - events_in(block_at(stream, stream->first)) >= count) {
		captured->events -= events_in(block_at(stream, stream->first));
		drop_first(captured);
	}
}

void captured_stream_use_tasks(struct cpu_stream *stream, struct task_store *tasks)
{
	container_of(stream, struct captured_stream, stream)->tasks = task_store_ref(tasks);
}
