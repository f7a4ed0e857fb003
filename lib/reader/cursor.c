// SPDX-License-Identifier: LGPL-2.1-or-later
#include "reader/cursor.h"

/* How many of @block's entries are before @position, or with @or_at, not after it. */
static uint32_t count_before(const struct block *block, struct position position, bool or_at)
{
	uint32_t low = 0, high = block->entry_count;

	if (position_compare(block_last_position(block), position) < or_at)
		return high;
	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (position_compare(position_of((struct item){ block, &block->entries[middle] }),
				     position) < or_at)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static uint32_t find_end(const struct cursor *cursor, const struct block *block, bool *is_last)
{
	uint32_t end = count_before(block, cursor->bounds.upper, true);

	*is_last = end < block->entry_count;
	while (cursor->bounds.upper_is_time && end < block->entry_count &&
	       entry_is_gap(&block->entries[end]))
		end++;
	return end;
}

/* Going backward starts where going forward would end: at the first block that passes the bound. */
static int seek_end(struct cursor *cursor)
{
	struct track *track = cursor->track;
	uint64_t number = track->end;
	bool is_last = false;

	if (position_compare(cursor->bounds.upper, POSITION_LAST))
		number = track->ops->find(track, cursor->bounds.upper);
	for (; number < track->end && !is_last; number++) {
		struct block *block;
		int err = track->ops->get(track, &number, &block);

		if (err)
			return err;
		if (block)
			find_end(cursor, block, &is_last);
		block_unref(block);
	}
	cursor->place.number = number;
	return 0;
}

int cursor_init(struct cursor *cursor, struct track *track, struct bounds bounds, bool is_backward,
		bool resumes)
{
	const struct forgotten *forgotten = &track->forgotten;
	struct position start = is_backward ? bounds.upper : bounds.lower;

	*cursor = (struct cursor){ track, bounds, is_backward, .place.number = track->first };
	cursor->place.has_ended = position_compare(bounds.lower, bounds.upper) > 0;
	if (cursor->place.has_ended)
		return 0;
	cursor->place.owes_gap = resumes && forgotten->is_any &&
				 position_compare(forgotten->last, start) >= 0 &&
				 (!is_backward || start.cpu == track->cpu);
	if (is_backward)
		return seek_end(cursor);
	if (bounds.lower.time || bounds.lower.era)
		cursor->place.number = track->ops->find(track, bounds.lower);
	return 0;
}

void cursor_deinit(struct cursor *cursor)
{
	block_unref(take_ptr(cursor->block));
}

static int load_owed_gap(struct cursor *cursor)
{
	struct position start = cursor->is_backward ? cursor->bounds.upper : cursor->bounds.lower;
	struct block_origin origin = { .cpu = cursor->track->cpu, .era = start.era };

	cursor->block = block_of_gap(
		&origin, (struct gap){ LOST_UNKNOWN, cursor->track->forgotten.cause }, start.time);
	if (!cursor->block)
		return -ENOMEM;
	cursor->entry = cursor->block->entries;
	cursor->left = 1;
	return 0;
}

static void leave_block(struct cursor *cursor)
{
	struct cursor_place *place = &cursor->place;

	cursor_deinit(cursor);
	if (place->owes_gap) {
		place->owes_gap = false;
	} else {
		place->number += cursor->is_backward ? -1 : 1;
		place->has_ended = cursor->is_last_block;
	}
	place->done = 0;
}

int cursor_load(struct cursor *cursor)
{
	struct cursor_place *place = &cursor->place;
	struct track *track = cursor->track;
	uint64_t number = place->number - cursor->is_backward;
	uint32_t begin = 0, end = 0;
	int err;

	cursor->is_held = cursor->is_last_block = false;
	if (place->owes_gap)
		return load_owed_gap(cursor);
	if (place->number == (cursor->is_backward ? track->first : track->end)) {
		place->has_ended = true;
		return 0;
	}
	err = track->ops->get(track, &number, &cursor->block);
	if (err) {
		cursor->block = NULL;
		return err;
	}
	place->number = number + cursor->is_backward;

	if (cursor->block) {
		begin = count_before(cursor->block, cursor->bounds.lower, false);
		end = find_end(cursor, cursor->block, &cursor->is_last_block);
		/* When a reset happened is not known, but it was after the stream was opened. */
		if (track->end == TRACK_ENDLESS && cursor->block->gap_count &&
		    cursor->block->gaps->cause == LOSS_RESET)
			begin = 0;
		if (cursor->is_backward)
			cursor->is_last_block = begin && block_last_time(cursor->block);
	}
	if (begin + place->done >= end) {
		leave_block(cursor);
		return 0;
	}
	cursor->left = end - begin - place->done;
	cursor->entry = cursor->block->entries +
			(cursor->is_backward ? begin + cursor->left - 1 : end - cursor->left);
	return 0;
}

void cursor_advance(struct cursor *cursor, uint32_t count)
{
	cursor->left -= count;
	cursor->place.done += count;
	if (!cursor->left)
		leave_block(cursor);
	else
		cursor->entry += cursor->is_backward ? -(ptrdiff_t)count : (ptrdiff_t)count;
}

void cursor_move_to(struct cursor *cursor, struct cursor_place place)
{
	cursor_deinit(cursor);
	cursor->place = place;
}
