// SPDX-License-Identifier: LGPL-2.1-or-later
#include "query/merge.h"

/* What an entry counts for in a batch's size, besides its payload. */
#define ENTRY_COST 16

/* So that a call ends even if block after block has nothing within bounds. */
#define MAX_EMPTY_LOADS 64

/* Going backward, every part is inverted. */
struct merge_key {
	uint64_t time;
	uint32_t clock_epoch;
	uint32_t index;
};

int merge_init(struct merge *merge, size_t count, bool is_backward)
{
	*merge = (struct merge){ .is_backward = is_backward };
	merge->cursors = calloc(count + 1, sizeof(*merge->cursors));
	merge->heap = calloc(count + 1, sizeof(*merge->heap));
	if (!merge->cursors || !merge->heap)
		return -ENOMEM;
	merge->count = count;
	return 0;
}

void merge_deinit(struct merge *merge)
{
	for (size_t i = 0; i < merge->count; i++)
		cursor_deinit(&merge->cursors[i]);
	free(merge->cursors);
	free(merge->heap);
}

static bool is_before(struct merge_key a, struct merge_key b)
{
	if (unlikely(a.clock_epoch != b.clock_epoch))
		return a.clock_epoch < b.clock_epoch;
	return a.time < b.time || (a.time == b.time && a.index < b.index);
}

static bool is_damage(const struct cursor *cursor)
{
	const struct gap *gap = item_gap((struct item){ cursor->block, cursor->entry });

	return gap && gap->cause == LOSS_DAMAGED;
}

static struct merge_key key_of(const struct merge *merge, const struct cursor *cursor)
{
	struct merge_key key = { cursor->entry->time, cursor->block->origin.clock_epoch,
				 cursor - merge->cursors };

	/* Damage whose time is unknown goes at once, whichever the direction. */
	if (merge->is_backward)
		return (struct merge_key){ key.time || !is_damage(cursor) ? ~key.time : 0,
					   ~key.clock_epoch, ~key.index };
	return key;
}

static struct cursor *first_cursor(const struct merge *merge)
{
	return &merge->cursors[merge->is_backward ? ~merge->heap->index : merge->heap->index];
}

static void push(struct merge *merge, struct merge_key key)
{
	size_t at = merge->heap_size++;

	for (; at && is_before(key, merge->heap[(at - 1) / 2]); at = (at - 1) / 2)
		merge->heap[at] = merge->heap[(at - 1) / 2];
	merge->heap[at] = key;
}

static size_t earlier_child(const struct merge *merge, size_t at)
{
	size_t child = 2 * at + 1;

	return child + (child + 1 < merge->heap_size &&
			is_before(merge->heap[child + 1], merge->heap[child]));
}

static void replace_first(struct merge *merge, struct merge_key key)
{
	size_t at = 0, child;

	while ((child = earlier_child(merge, at)) < merge->heap_size &&
	       is_before(merge->heap[child], key)) {
		merge->heap[at] = merge->heap[child];
		at = child;
	}
	merge->heap[at] = key;
}

/* Gives @cursor its place in the heap, if it has an entry. May return MERGE_PAUSED. */
static int enter(struct merge *merge, struct cursor *cursor)
{
	for (int loads = 0; !cursor->block; loads++) {
		int err;

		if (cursor->place.has_ended)
			return 0;
		if (loads == MAX_EMPTY_LOADS)
			return MERGE_PAUSED;
		err = cursor_load(cursor);
		if (err == -EAGAIN) {
			merge->horizon = MIN(merge->horizon, cursor->stream->empty_at);
			return 0;
		}
		if (err)
			return err;
	}
	push(merge, key_of(merge, cursor));
	return 0;
}

static int enter_all(struct merge *merge)
{
	int err = 0;

	merge->heap_size = 0;
	merge->horizon = UINT64_MAX;
	for (size_t i = 0; i < merge->count && !err; i++)
		err = enter(merge, &merge->cursors[i]);
	return err;
}

/* Moves the first cursor's entries to @batch until another's comes first. Returns their size. */
static size_t take_run(struct merge *merge, struct cursor *cursor, size_t room, struct batch *batch)
{
	struct merge_key key = *merge->heap, rival = { UINT64_MAX, UINT32_MAX, UINT32_MAX };
	uint64_t flip = merge->is_backward ? UINT64_MAX : 0;
	struct item *items = batch->items + batch->count;
	const struct block_entry *entry = cursor->entry;
	size_t size = 0;
	uint32_t count = 0;

	if (merge->heap_size > 1)
		rival = merge->heap[earlier_child(merge, 0)];
	for (;;) {
		items[count++] = (struct item){ cursor->block, entry };
		size += ENTRY_COST + entry->size;
		if (count == cursor->left || size >= room)
			break;
		entry += merge->is_backward ? -1 : 1;
		key.time = entry->time ^ flip;
		if (!is_before(key, rival))
			break;
	}
	batch->count += count;
	cursor_advance(cursor, count);
	return size;
}

/*
 * An event can go once every CPU with nothing to show has been found empty since it was seen. They
 * are asked again twice, for what the first time turns up may be seen after some were asked.
 */
static int await_others(struct merge *merge)
{
	for (int tries = 0;
	     merge->heap_size && first_cursor(merge)->block->seen_at > merge->horizon; tries++) {
		int err = tries < 2 ? enter_all(merge) : MERGE_HOLDING;

		if (err)
			return err;
	}
	if (merge->heap_size)
		return MERGE_MORE;
	return merge->horizon == UINT64_MAX ? MERGE_ENDED : MERGE_WAITING;
}

int merge_fill(struct merge *merge, size_t size, struct batch *batch)
{
	int err = batch_reserve(batch, batch->count + size / ENTRY_COST + 1) ?: enter_all(merge);

	for (size_t i = 0; i < merge->count; i++)
		merge->cursors[i].is_held = false;
	for (size_t used = 0; !err && used < size;) {
		struct cursor *cursor;

		err = await_others(merge);
		if (err)
			break;
		cursor = first_cursor(merge);
		if (!cursor->is_held && batch_hold(batch, cursor->block))
			return -ENOMEM;
		cursor->is_held = true;
		used += take_run(merge, cursor, size - used, batch);

		if (cursor->block) {
			replace_first(merge, key_of(merge, cursor));
		} else {
			replace_first(merge, merge->heap[--merge->heap_size]);
			err = used < size ? enter(merge, cursor) : 0;
		}
	}
	return err;
}
