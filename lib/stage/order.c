// SPDX-License-Identifier: LGPL-2.1-or-later
#include "stage/order.h"

#include "block/stack.h"

/* What is left at the end goes out in batches of this many. */
#define LAST_BATCH_COUNT 4096

struct held_item {
	uint32_t clock_epoch;
	uint64_t time;
	uint64_t arrival;
	struct block *block; /* a reference, to a copy of the span or the gap */
};

struct order {
	struct stage stage;
	ARRAY(struct held_item) heap; /* the first is the earliest */
	size_t size;
	struct held_item latest; /* to arrive; its block is not its own */
};

static bool is_before(const struct held_item *a, const struct held_item *b)
{
	if (a->clock_epoch != b->clock_epoch)
		return a->clock_epoch < b->clock_epoch;
	return a->time != b->time ? a->time < b->time : a->arrival < b->arrival;
}

static void push(struct order *order, struct held_item item)
{
	struct held_item *heap = order->heap.items;
	size_t at = order->heap.count++;

	for (; at && is_before(&item, &heap[(at - 1) / 2]); at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = item;
}

static struct block *pop(struct order *order)
{
	struct held_item *heap = order->heap.items;
	struct held_item last = heap[--order->heap.count];
	struct block *first = heap->block;
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < order->heap.count; at = child) {
		child += child + 1 < order->heap.count && is_before(&heap[child + 1], &heap[child]);
		if (is_before(&last, &heap[child]))
			break;
		heap[at] = heap[child];
	}
	heap[at] = last;
	return first;
}

/* NULL if out of memory. */
static struct block *copy_of(const struct batch *batch, struct item item)
{
	if (!entry_is_gap(item.entry))
		return block_of_event(batch, item);
	return block_of_gaps(&item.block->origin, 0,
			     &(struct timed_gap){ *item_gap(item), item.entry->time }, 1);
}

static int hold(struct order *order, const struct batch *batch, struct item item)
{
	struct held_item *held = &order->latest;

	held->block = array_reserve(&order->heap, 1) ? copy_of(batch, item) : NULL;
	if (!held->block)
		return -ENOMEM;
	held->arrival++;
	/* Damage has no time, so it stays after the item before it. */
	if (item.entry->time) {
		held->clock_epoch = item.block->origin.clock_epoch;
		held->time = item.entry->time;
	}
	order->size += held->block->footprint;
	push(order, *held);
	return 0;
}

static int release_first(struct order *order, struct batch *out)
{
	struct block *block;

	if (!array_reserve(out, 1) || !array_reserve(&out->blocks, 1))
		return -ENOMEM;
	block = pop(order);
	order->size -= block->footprint;
	array_put(&out->blocks, block);
	array_put(out, (struct item){ block, block->entries });
	return 0;
}

static bool is_first_due(const struct order *order, uint64_t end_time)
{
	const struct held_item *first = order->heap.items;

	return first->time < end_time || first->clock_epoch < order->latest.clock_epoch ||
	       order->size > ORDER_MAX_SIZE;
}

static int process(struct stage *stage, const struct batch *in, bool is_last, struct batch *out)
{
	struct order *order = container_of(stage, struct order, stage);
	int err = 0;

	for (size_t i = 0; !err && i < in->count; i++)
		err = hold(order, in, in->items[i]);
	while (!err && order->heap.count &&
	       (is_last ? out->count < LAST_BATCH_COUNT :
			  is_first_due(order, in->lookahead.end_time)))
		err = release_first(order, out);
	stage->has_more = is_last && order->heap.count;
	if (stage->has_more)
		out->lookahead.end_time = 0;
	return err;
}

static void destroy(struct stage *stage)
{
	struct order *order = container_of(stage, struct order, stage);

	array_for_each(held, &order->heap)
		block_unref(held->block);
	array_deinit(&order->heap);
	free(order);
}

int order_stage_create(struct stage **ret, struct error *error)
{
	static const struct stage_ops ops = { process, destroy };
	struct order *order = calloc(1, sizeof(*order));

	if (!order)
		return fail_no_memory(error);
	order->stage.ops = &ops;
	*ret = &order->stage;
	return 0;
}
