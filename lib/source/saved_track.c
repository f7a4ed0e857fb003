// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/saved_track.h"

struct saved_track {
	struct track track;
	const struct chunk_ops *ops;
	void *context;
	struct builder *builder;
	struct buf scratch;
};

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static int saved_get(struct track *track, uint64_t *number, struct block **ret)
{
	struct saved_track *saved = container_of(track, struct saved_track, track);

	buf_clear(&saved->scratch);
	return saved->ops->load(saved->context, *number, &saved->scratch, saved->builder, ret);
}

/*
 * If a chunk's start cannot be told, it is taken to be late: that only makes the search stop
 * early.
 */
static bool starts_before(struct saved_track *saved, uint64_t number, struct position position)
{
	struct position start = POSITION_LAST;
	struct block *block = NULL;

	if (saved->ops->start)
		start = saved->ops->start(saved->context, number);
	else if (!saved_get(&saved->track, &number, &block) && block && block->entries->time)
		start = position_of((struct item){ block, block->entries });
	block_unref(block);
	return position_compare(start, position) < 0;
}

static uint64_t saved_find(struct track *track, struct position position)
{
	struct saved_track *saved = container_of(track, struct saved_track, track);
	uint64_t low = 0, high = track->end;

	while (high - low > 1) {
		uint64_t middle = low + (high - low) / 2;

		if (starts_before(saved, middle, position))
			low = middle;
		else
			high = middle;
	}
	return low;
}

static void saved_destroy(struct track *track)
{
	struct saved_track *saved = container_of(track, struct saved_track, track);

	saved->ops->release(saved->context);
	builder_destroy(saved->builder);
	buf_deinit(&saved->scratch);
	free(saved);
}

struct track *saved_track_create(struct source *source, uint32_t cpu, uint64_t count,
				 const struct chunk_ops *ops, void *context)
{
	static const struct track_ops track_ops = { saved_get, saved_find, saved_destroy };
	struct saved_track *saved = calloc(1, sizeof(*saved));

	if (!saved) {
		ops->release(context);
		return NULL;
	}
	saved->track = (struct track){ .ops = &track_ops, .cpu = cpu, .end = count };
	saved->ops = ops;
	saved->context = context;
	saved->builder = builder_create(source->catalog);
	if (saved->builder)
		return &saved->track;
	saved_destroy(&saved->track);
	return NULL;
}
