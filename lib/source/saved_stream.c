// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/saved_stream.h"

struct saved_stream {
	struct cpu_stream stream;
	const struct chunk_ops *ops;
	void *context;
	struct builder *builder;
	struct buf scratch;
};

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static int saved_get(struct cpu_stream *stream, uint64_t *number, struct block **ret)
{
	struct saved_stream *saved = container_of(stream, struct saved_stream, stream);

	buf_clear(&saved->scratch);
	return saved->ops->load(saved->context, *number, &saved->scratch, saved->builder, ret);
}

/*
 * If a chunk's start cannot be told, it is taken to be late: that only makes the search stop
 * early.
 */
static bool starts_before(struct saved_stream *saved, uint64_t number, struct position position)
{
	struct position start = POSITION_LAST;
	struct block *block = NULL;

	if (saved->ops->start)
		start = saved->ops->start(saved->context, number);
	else if (!saved_get(&saved->stream, &number, &block) && block && block->entries->time)
		start = position_of((struct item){ block, block->entries });
	block_unref(block);
	return position_compare(start, position) < 0;
}

static uint64_t saved_find(struct cpu_stream *stream, struct position position)
{
	struct saved_stream *saved = container_of(stream, struct saved_stream, stream);
	uint64_t low = 0, high = stream->end;

	while (high - low > 1) {
		uint64_t middle = low + (high - low) / 2;

		if (starts_before(saved, middle, position))
			low = middle;
		else
			high = middle;
	}
	return low;
}

static void saved_destroy(struct cpu_stream *stream)
{
	struct saved_stream *saved = container_of(stream, struct saved_stream, stream);

	saved->ops->release(saved->context);
	builder_destroy(saved->builder);
	buf_deinit(&saved->scratch);
	free(saved);
}

struct cpu_stream *saved_stream_create(struct source *source, uint32_t cpu, uint64_t count,
				       const struct chunk_ops *ops, void *context)
{
	static const struct cpu_stream_ops cpu_stream_ops = { saved_get, saved_find,
							      saved_destroy };
	struct saved_stream *saved = calloc(1, sizeof(*saved));

	if (!saved) {
		ops->release(context);
		return NULL;
	}
	saved->stream = (struct cpu_stream){ .ops = &cpu_stream_ops, .cpu = cpu, .end = count };
	saved->ops = ops;
	saved->context = context;
	saved->builder = builder_create(source->catalog);
	if (saved->builder)
		return &saved->stream;
	saved_destroy(&saved->stream);
	return NULL;
}
