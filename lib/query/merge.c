// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The merge is a stable radix sort by time. A range is short in time, so that takes two or three
 * passes, with no branch to mispredict, and costs the same for 256 CPUs as for two.
 */
#include "query/merge.h"

#define MIN_DIGIT_BITS 4
#define MAX_DIGIT_BITS 11

/* With fewer, rendering in order costs less than putting the lines in order afterwards. */
#define MANY_STREAMS 8

void merger_deinit(struct merger *merger)
{
	array_deinit(&merger->keys);
	array_deinit(&merger->spare_keys);
	array_deinit(&merger->items);
}

/* Returns the end of the items. */
static struct item *take_all(const struct run *run, bool is_backward, struct item *to)
{
	const struct block_entry *entry = run->first;
	ptrdiff_t step = is_backward ? -1 : 1;
	const struct block *block = run->block;
	struct item *end = to + run->count;

	for (ptrdiff_t at = 0; to < end; to++, at += step)
		*to = (struct item){ block, entry + at };
	return end;
}

static int select_items(const struct range *range, struct event_filter *filter, struct item *items,
			size_t *count)
{
	struct item *end = items;
	struct filter_pass pass;

	if (filter)
		filter_pass_init(&pass, filter, range->symtab, &range->lookahead);
	array_for_each(run, &range->runs) {
		__builtin_prefetch(run->block->data + run->first->offset);
		end = filter ? filter_pass_select(&pass, run, range->is_backward, end) :
			       take_all(run, range->is_backward, end);
		if (!end)
			break;
	}
	if (filter)
		filter_pass_deinit(&pass);
	if (!end)
		return -ENOMEM;
	*count = end - items;
	return 0;
}

/*
 * An item's key is the latest time of its stream so far, counting the entries that were filtered
 * out.
 */
static void find_keys(const struct range *range, const struct item *items, size_t count,
		      struct merge_key *keys)
{
	struct merge_key latest = { 0 };

	array_for_each(run, &range->runs) {
		uint32_t clock_epoch = merge_clock_epoch(run->block, range->is_backward);

		if (run == range->runs.items || run->stream != run[-1].stream ||
		    clock_epoch > latest.clock_epoch)
			latest = (struct merge_key){ 0, clock_epoch, latest.index };
		for (uint32_t i = 0; i < run->count && latest.index < count; i++) {
			struct item item = { run->block,
					     entry_at(run->first, i, range->is_backward) };
			uint64_t time = merge_time(item, range->is_backward);

			if (likely(clock_epoch == latest.clock_epoch))
				latest.time = MAX(latest.time, time);
			keys[latest.index] = latest;
			latest.index += items[latest.index].entry == item.entry;
		}
	}
}

static unsigned int bit_length(uint64_t value)
{
	return value ? 64 - __builtin_clzll(value) : 0;
}

static void sort_by_digit(const struct merge_key *from, struct merge_key *to, size_t count,
			  uint64_t base, unsigned int shift, unsigned int bits)
{
	uint32_t starts[1 << MAX_DIGIT_BITS], mask = (1U << bits) - 1, total = 0;

	memset(starts, 0, sizeof(*starts) << bits);
	for (size_t i = 0; i < count; i++)
		starts[(from[i].time - base) >> shift & mask]++;
	for (uint32_t digit = 0; digit <= mask; digit++) {
		uint32_t size = starts[digit];

		starts[digit] = total;
		total += size;
	}
	for (size_t i = 0; i < count; i++)
		to[starts[(from[i].time - base) >> shift & mask]++] = from[i];
}

/* Returns whichever of the two arrays has the result. */
static struct merge_key *sort_by_time(struct merge_key *keys, struct merge_key *spare, size_t count)
{
	unsigned int most = MIN(MAX(bit_length(count), MIN_DIGIT_BITS), MAX_DIGIT_BITS), bits;
	uint64_t low = UINT64_MAX, high = 0;

	for (size_t i = 0; i < count; i++) {
		low = MIN(low, keys[i].time);
		high = MAX(high, keys[i].time);
	}
	for (unsigned int shift = 0, left = bit_length(high - low); left; left -= bits) {
		struct merge_key *sorted = spare;
		unsigned int passes = (left + most - 1) / most;

		bits = (left + passes - 1) / passes;
		sort_by_digit(keys, sorted, count, low, shift, bits);
		spare = keys;
		keys = sorted;
		shift += bits;
	}
	return keys;
}

static bool has_one_clock_epoch(const struct range *range)
{
	array_for_each(run, &range->runs)
		if (run->block->origin.clock_epoch != range->runs.items->block->origin.clock_epoch)
			return false;
	return true;
}

static const struct merge_key *sort_keys(struct merger *merger, const struct range *range,
					 const struct batch *batch)
{
	struct merge_key *one = merger->keys.items, *other = merger->spare_keys.items, *keys;

	find_keys(range, batch->items, batch->count, one);
	keys = sort_by_time(one, other, batch->count);
	if (likely(has_one_clock_epoch(range)))
		return keys;
	/* The sort is stable, so the most significant key, the clock epoch, is sorted by last. */
	for (size_t i = 0; i < batch->count; i++)
		keys[i].time = keys[i].clock_epoch;
	return sort_by_time(keys, keys == one ? other : one, batch->count);
}

static size_t count_streams(const struct range *range)
{
	size_t count = 0;

	array_for_each(run, &range->runs)
		count += run == range->runs.items || run->stream != run[-1].stream;
	return count;
}

static int put_in_order(struct merger *merger, const struct range *range, enum merge_order order,
			struct batch *batch)
{
	size_t streams = order == ORDER_BY_CPU ? 0 : count_streams(range);
	const struct merge_key *keys;

	if (streams < 2 || !batch->count)
		return 0;
	if (!array_reserve(&merger->keys, batch->count) ||
	    !array_reserve(&merger->spare_keys, batch->count))
		return -ENOMEM;
	keys = sort_keys(merger, range, batch);
	if (order == ORDER_BY_KEYS && streams >= MANY_STREAMS) {
		merger->order = keys;
		return 0;
	}
	if (!array_reserve(&merger->items, batch->count))
		return -ENOMEM;
	memcpy(merger->items.items, batch->items, batch->count * sizeof(struct item));
	for (size_t i = 0; i < batch->count; i++)
		batch->items[i] = merger->items.items[keys[i].index];
	return 0;
}

int merge_range(struct merger *merger, struct range *range, struct event_filter *filter,
		enum merge_order order, struct batch *batch)
{
	int err = 0;

	merger->order = NULL;
	batch_clear(batch);
	if (!array_reserve(batch, range->entry_count) ||
	    !array_reserve(&batch->blocks, range->runs.count))
		return -ENOMEM;
	if (range->runs.count) {
		err = select_items(range, filter, batch->items, &batch->count);
		if (!err)
			err = put_in_order(merger, range, order, batch);
	}
	if (err) {
		batch->count = 0;
		return err;
	}
	array_for_each(run, &range->runs)
		array_put(&batch->blocks, run->block);
	batch->symtab = take_ptr(range->symtab);
	SWAP(batch->lookahead, range->lookahead);
	range->runs.count = range->entry_count = 0;
	return 0;
}
