// SPDX-License-Identifier: LGPL-2.1-or-later
#include "query/search.h"

/* Most searches end within a few events, so the steps start at one, and grow. */
#define STEP_GROWTH 16
#define MAX_STEP_SIZE (64 * KIB)

struct search *search_create(size_t stream_count, uint64_t count, struct event_filter *filter,
			     struct symtab *symtab)
{
	struct search *search = calloc(1, sizeof(*search));

	if (!search || cutter_init(&search->cutter, stream_count, true)) {
		search_destroy(search);
		return NULL;
	}
	search->cutter.filter = filter;
	search->cutter.looks_ahead = event_filter_reads_stacks(filter);
	search->symtab = symtab;
	search->step_size = 1;
	search->left = count;
	search->found = POSITION_LAST;
	return search;
}

void search_destroy(struct search *search)
{
	if (!search)
		return;
	cutter_deinit(&search->cutter);
	range_deinit(&search->range);
	merger_deinit(&search->merger);
	batch_deinit(&search->batch);
	free(search);
}

int search_set_stream(struct search *search, size_t index, struct cpu_stream *stream,
		      struct bounds bounds)
{
	return cursor_init(&search->cutter.lanes[index].cursor, stream, bounds, true,
			   (struct resume){ 0 });
}

static void count_batch(struct search *search)
{
	const struct item *earliest = NULL;

	for (size_t i = 0; i < search->batch.count && search->left; i++) {
		if (entry_is_gap(search->batch.items[i].entry)) {
			search->has_met_gap = true;
		} else {
			earliest = &search->batch.items[i];
			search->left--;
		}
	}
	if (earliest)
		search->found = position_of(*earliest);
}

int search_step(struct search *search)
{
	struct range *range = &search->range;
	int err;

	if (!search->left)
		return 0;
	range_clear(range);
	range->symtab = symtab_ref(search->symtab);
	err = cutter_next(&search->cutter, search->step_size, range);
	if (err >= 0)
		err = merge_range(&search->merger, range, search->cutter.filter, ORDER_BY_TIME,
				  &search->batch);
	if (err)
		return err;
	count_batch(search);
	search->searched_size += range->size;
	search->step_size = MIN(STEP_GROWTH * search->step_size, MAX_STEP_SIZE);
	return search->left && !range->is_last;
}
