// SPDX-License-Identifier: LGPL-2.1-or-later
#include "query/file_end.h"

/* Unless it is being polled, a file whose filter finds nothing in this many is not searched on. */
#define MAX_STEPS 6
#define MAX_STEP_SIZE MIB

struct ending {
	bool is_known;
	bool has_event;
	struct position event; /* the last */
	bool has_later_gap;
};

static int look_back(const struct file_end_search *search, struct ending *ret)
{
	const struct merge *file = search->merge;
	struct batch batch = { 0 };
	struct merge merge;
	int result = merge_init(&merge, file->count, true);
	size_t size = 1;

	for (size_t i = 0; i < merge.count && !result; i++)
		result = cursor_init(&merge.cursors[i], file->cursors[i].stream,
				     file->cursors[i].bounds, true, (struct resume){ 0 });
	for (int steps = 0; result >= 0 && !ret->is_known && (steps < MAX_STEPS || search->resumed);
	     steps++) {
		size_t first = 0;

		batch_clear(&batch);
		batch.symtab = symtab_ref(search->symtab);
		result = merge_fill(&merge, size, &batch);
		if (result >= 0 && search->event_filter &&
		    event_filter_apply(search->event_filter, &batch, &first))
			result = -ENOMEM;
		for (size_t i = 0; i < batch.count && !ret->has_event; i++) {
			ret->has_event = !item_gap(batch.items[i]);
			ret->has_later_gap |= !ret->has_event;
			ret->event = position_of(batch.items[i]);
		}
		ret->is_known = ret->has_event || result == MERGE_ENDED;
		size = MIN(16 * size, MAX_STEP_SIZE);
	}
	batch_deinit(&batch);
	merge_deinit(&merge);
	return MIN(result, 0);
}

/* The last entry that the file gives or passes over on this CPU, or was resumed from. */
static int find_cpu_end(const struct cursor *file, const struct ending *ending,
			struct position *ret)
{
	struct bounds bounds = { .upper = file->bounds.upper, file->bounds.upper_is_time };
	struct position told = file->resume.told;
	struct cursor cursor;
	int err;

	if (ending->has_event && !ending->has_later_gap &&
	    position_compare(ending->event, bounds.upper) < 0)
		bounds = (struct bounds){ .upper = ending->event };
	err = cursor_init(&cursor, file->stream, bounds, true, (struct resume){ 0 });
	while (!err && !cursor.block && !cursor.place.has_ended)
		err = cursor_load(&cursor);
	*ret = cursor.block ? block_position(cursor.block, cursor.entry) : file->stream->base;
	if (cursor.block ? cursor.block->is_numbered && told.seq > ret->seq : told.seq >= ret->seq)
		*ret = told;
	cursor_deinit(&cursor);
	return err;
}

int file_end_find(const struct file_end_search *search, struct batch *batch)
{
	const struct merge *file = search->merge;
	auto_free struct position *cpus = calloc(file->count + 1, sizeof(*cpus));
	struct ending ending = { 0 };
	int err = cpus ? look_back(search, &ending) : -ENOMEM;
	size_t count = 0;
	bool has_gap = ending.has_later_gap, needs_tag = !ending.has_event;

	if (err || !ending.is_known)
		return err;
	for (size_t i = 0; i < file->count && !err; i++) {
		const struct cursor *cursor = &file->cursors[i];

		has_gap |= cursor->owed_gaps != NULL;
		/* Where the reader stands on such a CPU was not known, and still is not. */
		if (cursor->resume.mode == RESUME_BY_TIME && !cursor->owed_gaps)
			continue;
		err = find_cpu_end(cursor, &ending, &cpus[count]);
		needs_tag |= position_compare(cpus[count++], ending.event) > 0;
	}
	if (ending.has_event) {
		batch->last = (struct token){ search->source->id, ending.event, 0 };
		if (!needs_tag && file->count == 1)
			return err;
	} else if (has_gap && search->resumed) {
		batch->last = *search->resumed;
		batch->has_only_gaps = true;
	} else {
		return err;
	}
	return err ?: file_ends_add(&search->source->ends, &batch->last, needs_tag, cpus, count);
}
