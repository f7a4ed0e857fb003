// SPDX-License-Identifier: LGPL-2.1-or-later
#include "stage/tail.h"

#include "block/stack.h"

struct tail {
	struct stage stage;
	struct source *source;
	uint64_t limit;
	uint64_t until; /* the time of the last that could be held back */
	bool is_backward;
	bool has_released;

	ARRAY(struct block *) held; /* from @first on, each a copy of one event or gap */
	size_t first;
	uint64_t event_count;
	uint64_t size;
	uint64_t charge;
};

/* The gaps before it go with it. */
static void drop_oldest_event(struct tail *tail)
{
	for (bool is_gap = true; is_gap;) {
		struct block *block = tail->held.items[tail->first++];

		is_gap = block->gap_count;
		tail->size -= block->footprint;
		block_unref(block);
	}
	tail->event_count--;
	if (tail->first > tail->held.count / 2) {
		tail->held.count -= tail->first;
		memmove(tail->held.items, tail->held.items + tail->first,
			tail->held.count * sizeof(struct block *));
		tail->first = 0;
	}
}

static int hold(struct tail *tail, const struct batch *batch, struct item item)
{
	const struct gap *gap = item_gap(item);
	struct block *block = NULL;

	if (array_reserve(&tail->held, 1))
		block = gap ? block_of_gaps(&item.block->origin, 0,
					    &(struct timed_gap){ *gap, item.entry->time }, 1) :
			      block_of_event(batch, item);
	if (!block)
		return -ENOMEM;
	array_put(&tail->held, block);
	tail->size += block->footprint;
	if (!gap && tail->event_count++ == tail->limit)
		drop_oldest_event(tail);
	return 0;
}

static int charge(struct tail *tail)
{
	struct error error;
	int err;

	if (tail->size <= tail->charge)
		return 0;
	err = store_charge(&tail->source->store, tail->size - tail->charge, &error);
	if (err)
		error_log_add(tail->source->log, "%s", error.message);
	else
		tail->charge = tail->size;
	return err;
}

static void let_go(struct tail *tail)
{
	for (size_t i = tail->first; i < tail->held.count; i++)
		block_unref(tail->held.items[i]);
	array_deinit(&tail->held);
	if (tail->charge)
		store_refund(&tail->source->store, tail->charge);
	tail->first = tail->charge = 0;
}

static int release(struct tail *tail, struct batch *out)
{
	size_t count = tail->held.count - tail->first;

	if (!array_reserve(out, count) || !array_reserve(&out->blocks, count))
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		struct block *block =
			tail->held.items[tail->first + (tail->is_backward ? count - 1 - i : i)];

		array_put(&out->blocks, block_ref(block));
		array_put(out, (struct item){ block, block->entries });
	}
	let_go(tail);
	tail->has_released = true;
	return 0;
}

/* Where the items start that are worth a copy, of the first @count. */
static size_t skip_surplus(const struct tail *tail, const struct batch *batch, size_t count)
{
	for (uint64_t events = 0; count && events <= tail->limit;)
		events += !entry_is_gap(batch->items[--count].entry);
	return count;
}

static int process(struct stage *stage, const struct batch *in, bool is_last, struct batch *out)
{
	struct tail *tail = container_of(stage, struct tail, stage);
	size_t count = 0;
	int err = 0;

	if (!tail->has_released) {
		while (count < in->count && in->items[count].entry->time <= tail->until)
			count++;
		for (size_t i = skip_surplus(tail, in, count); !err && i < count; i++)
			err = hold(tail, in, in->items[i]);
		err = err ?: charge(tail);
		if (!err && (is_last || count < in->count || in->outlook.end_time > tail->until))
			err = release(tail, out);
		else
			out->outlook.end_time = 0;
	}
	for (; !err && count < in->count; count++)
		err = array_add(out, in->items[count]) ? 0 : -ENOMEM;
	return err;
}

static void destroy(struct stage *stage)
{
	struct tail *tail = container_of(stage, struct tail, stage);

	let_go(tail);
	free(tail);
}

int tail_stage_create(struct reader *reader, enum reader_mode mode, struct stage **ret,
		      struct error *error)
{
	static const struct stage_ops ops = { process, destroy };
	bool goes_on = mode == READ_FOLLOW &&
		       (reader_is_endless(reader) || view_has(reader_view(reader), VIEW_WHEN));
	struct tail *tail = malloc(sizeof(*tail));

	if (!tail)
		return fail_no_memory(error);
	*tail = (struct tail){
		.stage.ops = &ops,
		.source = reader_instance(reader)->source,
		.limit = view_last_count(reader_view(reader)),
		.until = goes_on ? reader_streams(reader)->now : UINT64_MAX,
		.is_backward = mode == READ_BACKWARD,
	};
	*ret = &tail->stage;
	return 0;
}
