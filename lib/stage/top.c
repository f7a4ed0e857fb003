// SPDX-License-Identifier: LGPL-2.1-or-later
#include "stage/top.h"

#include "block/stack.h"
#include "field/column.h"
#include "stage/in_view.h"

struct rank {
	struct number value;
	uint64_t arrival;
	struct block *block; /* a reference, to a copy of the event */
};

/* One CPU's gaps of one cause: those with counts, or those without. */
struct loss {
	struct block_origin origin;
	struct timed_gap sum; /* at the time of the last */
};

struct top {
	struct stage stage;
	struct column *column;
	struct column_reader *reader;
	size_t limit;
	uint64_t arrivals;
	ARRAY(struct rank) heap; /* the first is the next to go */
	ARRAY(struct loss) losses;
};

static bool is_above(const struct rank *a, const struct rank *b)
{
	if (a->value.is_negative != b->value.is_negative)
		return b->value.is_negative;
	if (a->value.magnitude != b->value.magnitude)
		return (a->value.magnitude > b->value.magnitude) != a->value.is_negative;
	return a->arrival < b->arrival;
}

static void push(struct top *top, struct rank rank)
{
	struct rank *heap = top->heap.items;
	size_t at = top->heap.count++;

	for (; at && is_above(&heap[(at - 1) / 2], &rank); at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = rank;
}

static void replace_lowest(struct top *top, struct rank rank)
{
	struct rank *heap = top->heap.items;
	size_t at = 0;

	block_unref(heap->block);
	for (size_t child; (child = 2 * at + 1) < top->heap.count; at = child) {
		child += child + 1 < top->heap.count && is_above(&heap[child], &heap[child + 1]);
		if (is_above(&heap[child], &rank))
			break;
		heap[at] = heap[child];
	}
	heap[at] = rank;
}

static int offer(struct top *top, const struct batch *batch, struct item event)
{
	struct rank rank = { .arrival = top->arrivals++ };
	bool is_full = top->heap.count == top->limit;

	if (!column_number(top->reader, event, &rank.value) ||
	    (is_full && !is_above(&rank, top->heap.items)))
		return 0;
	if (!is_full && !array_reserve(&top->heap, 1))
		return -ENOMEM;
	rank.block = block_of_event(batch, event);
	if (!rank.block)
		return -ENOMEM;
	(is_full ? replace_lowest : push)(top, rank);
	return 0;
}

static int note_gap(struct top *top, struct item item)
{
	struct loss added = { item.block->origin, { *item_gap(item), item.entry->time } };
	struct gap gap = added.sum.gap;

	array_for_each(loss, &top->losses) {
		if (origin_stream_id(&loss->origin) != origin_stream_id(&added.origin) ||
		    loss->sum.gap.cause != gap.cause ||
		    (loss->sum.gap.lost == LOST_UNKNOWN) != (gap.lost == LOST_UNKNOWN))
			continue;
		loss->sum.gap.lost += gap_seq_count(gap);
		loss->sum.time = added.sum.time;
		return 0;
	}
	return array_add(&top->losses, added) ? 0 : -ENOMEM;
}

/* Appends the first entry of @block, which may be NULL, and takes its reference. */
static int hand_over(struct block *block, struct batch *out)
{
	int err = block && array_reserve(out, 1) ? batch_hold(out, block) : -ENOMEM;

	if (!err)
		array_put(out, (struct item){ block, block->entries });
	block_unref(block);
	return err;
}

static int compare_ranks(const void *a, const void *b)
{
	return is_above(b, a) - is_above(a, b);
}

static int finish(struct top *top, struct batch *out)
{
	int err = 0;

	if (top->heap.count)
		qsort(top->heap.items, top->heap.count, sizeof(struct rank), compare_ranks);
	array_for_each(rank, &top->heap)
		err = err ?: hand_over(take_ptr(rank->block), out);
	array_for_each(loss, &top->losses)
		err = err ?: hand_over(block_of_gaps(&loss->origin, 0, &loss->sum, 1), out);
	return err;
}

static int process(struct stage *stage, const struct batch *in, bool is_last, struct batch *out)
{
	struct top *top = container_of(stage, struct top, stage);
	int err = 0;

	column_reader_use(top->reader, in, NULL);
	for (size_t i = 0; !err && i < in->count; i++)
		err = entry_is_gap(in->items[i].entry) ? note_gap(top, in->items[i]) :
							 offer(top, in, in->items[i]);
	return err || !is_last ? err : finish(top, out);
}

static void destroy(struct stage *stage)
{
	struct top *top = container_of(stage, struct top, stage);

	array_for_each(rank, &top->heap)
		block_unref(rank->block);
	array_deinit(&top->heap);
	array_deinit(&top->losses);
	column_reader_destroy(top->reader);
	column_destroy(top->column);
	free(top);
}

static int find_value(struct top *top, struct reader *reader, struct error *error)
{
	auto_array struct type_list types = { 0 };
	struct column_scope scope = { reader_instance(reader), reader_query(reader), &types,
				      reader_streams(reader)->clock,
				      .tasks = reader_streams(reader)->tasks };
	const char *name = query_value_name(scope.query);
	int err;

	err = types_in_view(scope.instance, scope.query, &types, error);
	if (!err)
		err = column_create_numeric(name, &scope, &top->column, error);
	if (err)
		return err;
	top->reader = column_reader_create(top->column);
	return top->reader ? 0 : fail_no_memory(error);
}

int top_stage_create(struct reader *reader, struct stage **ret, struct error *error)
{
	static const struct stage_ops ops = { process, destroy };
	uint64_t limit = reader_query(reader)->top ?: UINT64_MAX;
	struct top *top;
	int err;

	if (limit > TOP_MAX_EVENTS)
		return fail(error, -EINVAL,
			    "top= keeps at most %d events: sort history.tsv for more",
			    TOP_MAX_EVENTS);
	top = calloc(1, sizeof(*top));
	if (!top)
		return fail_no_memory(error);
	top->stage.ops = &ops;
	top->limit = limit;
	err = find_value(top, reader, error);
	if (err)
		destroy(&top->stage);
	else
		*ret = &top->stage;
	return err;
}
