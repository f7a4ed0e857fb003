// SPDX-License-Identifier: LGPL-2.1-or-later
#include "log/spilled_stream.h"

#include "block/image.h"

struct spilled_block {
	struct extent image;
	struct position last;
	uint32_t count;
};

struct spilled_stream {
	struct cpu_stream stream;
	struct spill *spill;		    /* a reference */
	ARRAY(struct spilled_block) blocks; /* from stream.first on */
	uint64_t count;			    /* the sum of theirs */
};

static struct spilled_stream *spilled_of(struct cpu_stream *stream)
{
	return container_of(stream, struct spilled_stream, stream);
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static int spilled_get(struct cpu_stream *stream, uint64_t *number, struct block **ret)
{
	const struct spilled_stream *spilled = spilled_of(stream);
	const struct extent *extent = &spilled->blocks.items[*number].image;
	void *image = pool_alloc(extent->size);
	int err;

	if (!image)
		return -ENOMEM;
	err = spill_read(spilled->spill, extent, 0, image, extent->size);
	if (err)
		pool_free(image, extent->size);
	else
		*ret = image_to_block(image);
	return err;
}

static uint64_t spilled_find(struct cpu_stream *stream, struct position position)
{
	uint64_t low = stream->first, high = stream->end;

	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (position_compare(spilled_of(stream)->blocks.items[middle].last, position) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void spilled_destroy(struct cpu_stream *stream)
{
	struct spilled_stream *spilled = spilled_of(stream);

	array_for_each(block, &spilled->blocks)
		extent_deinit(&block->image);
	array_deinit(&spilled->blocks);
	spill_unref(spilled->spill);
	free(spilled);
}

struct spilled_stream *spilled_stream_create(struct spill *spill, uint32_t stream_id)
{
	static const struct cpu_stream_ops ops = { spilled_get, spilled_find, spilled_destroy };
	struct spilled_stream *spilled = malloc(sizeof(*spilled));

	if (spilled)
		*spilled = (struct spilled_stream){ { .ops = &ops,
						      .cpu = stream_id_cpu(stream_id),
						      .kind = stream_id_kind(stream_id) },
						    .spill = spill_ref(spill) };
	return spilled;
}

struct cpu_stream *spilled_stream_base(struct spilled_stream *spilled)
{
	return spilled ? &spilled->stream : NULL;
}

int spilled_stream_add(struct spilled_stream *spilled, const struct buf *image,
		       struct position last, uint32_t count, struct error *error)
{
	struct spilled_block block = { .last = last, .count = count };
	int err;

	if (!array_reserve(&spilled->blocks, 1))
		return fail_no_memory(error);
	err = spill_add(spilled->spill, image, &block.image, error);
	if (err)
		return err;
	array_put(&spilled->blocks, block);
	spilled->count += count;
	spilled->stream.end++;
	return 0;
}

void spilled_stream_keep_last(struct spilled_stream *spilled, uint64_t count)
{
	struct spilled_block *blocks = spilled->blocks.items;
	struct cpu_stream *stream = &spilled->stream;

	while (stream->first + 1 < stream->end &&
	       spilled->count - blocks[stream->first].count >= count) {
		spilled->count -= blocks[stream->first].count;
		spill_drop(spilled->spill, &blocks[stream->first++].image);
	}
	if (stream->first <= stream->end / 2)
		return;
	spilled->blocks.count = stream->end -= stream->first;
	memmove(blocks, blocks + stream->first, stream->end * sizeof(*blocks));
	stream->first = 0;
}
