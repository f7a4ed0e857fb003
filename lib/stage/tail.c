// SPDX-License-Identifier: LGPL-2.1-or-later
#include "stage/tail.h"

#include "block/image.h"
#include "block/stack.h"

#define CHUNK_SIZE RANGE_SIZE
#define MAX_IMAGE_ENTRIES 1024

/* Images of some events that follow each other, with their stacks, and of the gaps among them. */
struct chunk {
	struct extent images;
	uint64_t event_count;
};

struct tail {
	struct stage stage;
	struct error_log *log;
	uint64_t limit;
	uint64_t until; /* the time of the last that could be held back */
	bool is_backward;
	bool is_truncated;
	bool is_releasing;

	struct spill *spill;
	ARRAY(struct chunk) chunks; /* from @first on */
	size_t first;
	uint64_t event_count; /* in those; the first chunk may have more than the limit wants */

	/* The chunk that is being filled, or released. */
	struct buf images;
	uint64_t images_event_count;
	struct selection selection;
};

/* Holding. */

/*
 * One event more than the limit stays, because it shows which gaps come before the first that is
 * wanted.
 */
static void drop_surplus(struct tail *tail)
{
	struct chunk *chunks = tail->chunks.items;

	while (tail->event_count - chunks[tail->first].event_count > tail->limit) {
		tail->event_count -= chunks[tail->first].event_count;
		spill_drop(tail->spill, &chunks[tail->first++].images);
	}
	if (tail->first <= tail->chunks.count / 2)
		return;
	tail->chunks.count -= tail->first;
	memmove(chunks, chunks + tail->first, tail->chunks.count * sizeof(*chunks));
	tail->first = 0;
}

static int end_chunk(struct tail *tail)
{
	struct chunk chunk = { .event_count = tail->images_event_count };
	struct error error;
	int err;

	if (tail->images.failed || !array_reserve(&tail->chunks, 1))
		return -ENOMEM;
	if (!tail->images.len)
		return 0;
	err = spill_add(tail->spill, &tail->images, &chunk.images, &error);
	if (err) {
		error_log_add(tail->log, "%s", error.message);
		return err;
	}
	array_put(&tail->chunks, chunk);
	tail->event_count += chunk.event_count;
	tail->images.len = tail->images_event_count = 0;
	drop_surplus(tail);
	return 0;
}

/* Room has been reserved. A span's stacks are in its own block. */
static void select_item(struct tail *tail, const struct batch *batch, struct item item)
{
	const struct block_entry *entries = item.block->entries;
	struct stacks stacks;

	array_put(&tail->selection, item.entry - entries);
	if (entry_is_gap(item.entry))
		return;
	tail->images_event_count++;
	stacks = stacks_of(batch, item);
	if (stacks.kernel.block)
		array_put(&tail->selection, stacks.kernel.entry - entries);
	if (stacks.user.block)
		array_put(&tail->selection, stacks.user.entry - entries);
}

/* Adds an image of the items from @at on that share a block, and returns where they end. */
static size_t add_image(struct tail *tail, const struct batch *batch, size_t at, size_t end)
{
	const struct block *block = batch->items[at].block;

	tail->selection.count = 0;
	while (at < end && batch->items[at].block == block &&
	       tail->selection.count + 3 <= MAX_IMAGE_ENTRIES)
		select_item(tail, batch, batch->items[at++]);
	image_add(&tail->images, block, &tail->selection);
	return at;
}

/* A gap stands for @item and for all that follows it. */
static int truncate_at(struct tail *tail, struct item item)
{
	struct block *gap = block_of_truncation(&item.block->origin, 0, item.entry->time);

	if (!gap)
		return -ENOMEM;
	image_add(&tail->images, gap, &(struct selection){ &(uint32_t){ 0 }, 1, 1 });
	block_unref(gap);
	tail->is_truncated = true;
	return 0;
}

/* Where the items start that are worth a copy, of the first @count. */
static size_t skip_surplus(const struct tail *tail, const struct batch *batch, size_t count)
{
	for (uint64_t events = 0; count && events <= tail->limit;)
		events += !entry_is_gap(batch->items[--count].entry);
	return count;
}

static int hold(struct tail *tail, const struct batch *batch, size_t count)
{
	int err = 0;

	for (size_t at = skip_surplus(tail, batch, count);
	     !err && at < count && !tail->is_truncated;) {
		if (spill_is_full(tail->spill))
			return truncate_at(tail, batch->items[at]);
		at = add_image(tail, batch, at, count);
		if (tail->images.len >= CHUNK_SIZE)
			err = end_chunk(tail);
	}
	return err;
}

/* Releasing. */

static bool is_stack(struct item item)
{
	const struct event_type *type = item_gap(item) ? NULL : item_record(item).type;

	return type && type->stack;
}

/* Appends the items of @image, after leaving out *@surplus events and the gaps before them. */
static int release_image(const char *image, uint64_t *surplus, struct batch *out)
{
	size_t size = image_size(image);
	void *copy = array_reserve(&out->blocks, 1) ? pool_alloc(size) : NULL;
	struct block *block;

	if (!copy)
		return -ENOMEM;
	block = image_to_block(memcpy(copy, image, size));
	array_put(&out->blocks, block);
	if (!array_reserve(out, block->entry_count))
		return -ENOMEM;
	for (uint32_t i = 0; i < block->entry_count; i++) {
		struct item item = { block, &block->entries[i] };

		if (is_stack(item))
			continue;
		if (*surplus)
			*surplus -= !entry_is_gap(item.entry);
		else
			array_put(out, item);
	}
	return 0;
}

static void reverse(struct batch *batch, size_t first)
{
	for (size_t end = batch->count; first + 1 < end; first++) {
		end--;
		SWAP(batch->items[first], batch->items[end]);
	}
}

static int release_chunk(struct tail *tail, struct batch *out)
{
	size_t oldest = tail->first, start = out->count;
	size_t index = tail->is_backward ? --tail->chunks.count : tail->first++;
	struct extent *extent = &tail->chunks.items[index].images;
	size_t size = extent->size;
	char *images = buf_reserve(&tail->images, size);
	int err = images ? spill_read(tail->spill, extent, 0, images, size) : -ENOMEM;
	uint64_t surplus = 0;

	spill_drop(tail->spill, extent);
	if (index == oldest && tail->event_count > tail->limit) {
		surplus = tail->event_count - tail->limit;
		tail->event_count = tail->limit;
	}
	for (size_t at = 0; !err && at < size; at += image_size(images + at))
		err = release_image(images + at, &surplus, out);
	if (tail->is_backward)
		reverse(out, start);
	return err;
}

/*
 * If later events are to pass straight through, all the held ones must be released first, at once.
 */
static int release(struct tail *tail, struct batch *out)
{
	bool is_gradual = tail->until == UINT64_MAX;

	while (tail->first < tail->chunks.count) {
		int err = release_chunk(tail, out);

		if (err)
			return err;
		if (is_gradual)
			break;
	}
	tail->stage.has_more = tail->first < tail->chunks.count;
	if (!tail->stage.has_more)
		buf_deinit(&tail->images);
	return 0;
}

static int process(struct stage *stage, const struct batch *in, bool is_last, struct batch *out)
{
	struct tail *tail = container_of(stage, struct tail, stage);
	size_t count = 0;
	int err = 0;

	if (!tail->is_releasing) {
		while (count < in->count && in->items[count].entry->time <= tail->until)
			count++;
		err = hold(tail, in, count);
		tail->is_releasing =
			is_last || count < in->count || in->lookahead.end_time > tail->until;
		if (err || !tail->is_releasing) {
			out->lookahead.end_time = 0;
			return err;
		}
		err = end_chunk(tail);
	}
	err = err ?: release(tail, out);
	for (; !err && count < in->count; count++)
		err = array_add(out, in->items[count]) ? 0 : -ENOMEM;
	return err;
}

static void destroy(struct stage *stage)
{
	struct tail *tail = container_of(stage, struct tail, stage);

	array_for_each(chunk, &tail->chunks)
		extent_deinit(&chunk->images);
	array_deinit(&tail->chunks);
	array_deinit(&tail->selection);
	buf_deinit(&tail->images);
	spill_unref(tail->spill);
	free(tail);
}

int tail_stage_create(struct reader *reader, enum reader_mode mode, struct stage **ret,
		      struct error *error)
{
	static const struct stage_ops ops = { process, destroy };
	bool goes_on =
		mode == READ_FOLLOW && (reader_is_endless(reader) || reader_query(reader)->trigger);
	struct tail *tail = malloc(sizeof(*tail));

	if (!tail)
		return fail_no_memory(error);
	*tail = (struct tail){
		.stage.ops = &ops,
		.log = reader_instance(reader)->source->log,
		.limit = reader_query(reader)->last_count,
		.until = goes_on ? reader_streams(reader)->now : UINT64_MAX,
		.is_backward = mode == READ_BACKWARD,
		.spill = reader_create_spill(reader, goes_on ? SPILL_IN_MEMORY : SPILL_INTERIM),
	};
	if (!tail->spill || !array_reserve(&tail->selection, MAX_IMAGE_ENTRIES)) {
		destroy(&tail->stage);
		return fail_no_memory(error);
	}
	*ret = &tail->stage;
	return 0;
}
