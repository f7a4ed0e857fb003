// SPDX-License-Identifier: LGPL-2.1-or-later
#include "query/cursor.h"

static uint32_t find_end(const struct cursor *cursor, const struct block *block, bool *is_last)
{
	uint32_t end = block_count_before(block, cursor->bounds.upper, true);

	*is_last = end < block->entry_count;
	while (cursor->bounds.upper_is_time && end < block->entry_count &&
	       entry_is_gap(&block->entries[end]))
		end++;
	return end;
}

/* Going backward starts where going forward would end: at the first block that passes the bound. */
static int seek_end(struct cursor *cursor)
{
	struct cpu_stream *stream = cursor->stream;
	uint64_t number = stream->end;
	bool is_last = false;

	if (position_compare(cursor->bounds.upper, POSITION_LAST))
		number = stream->ops->find(stream, cursor->bounds.upper);
	for (; number < stream->end && !is_last; number++) {
		struct block *block;
		int err = stream->ops->get(stream, &number, &block);

		if (err)
			return err;
		if (block)
			find_end(cursor, block, &is_last);
		block_unref(block);
	}
	cursor->place.number = number;
	return 0;
}

static uint32_t find_begin(const struct cursor *cursor, const struct block *block)
{
	/* When a reset happened is not known, but it was after the stream was opened. */
	if (cursor->stream->end == STREAM_ENDLESS && block->gap_count &&
	    block->gaps->gap.cause == LOSS_RESET)
		return 0;
	return block_count_before(block, cursor->bounds.lower, false);
}

static int owe_gaps(struct cursor *cursor)
{
	int err = resume_take_gaps(&cursor->resume, cursor->stream->cpu, &cursor->owed_gaps);

	cursor->place.owes_gaps = cursor->owed_gaps;
	return err;
}

/* A stream that ends is scanned at once, so that going back to a bookmark gives the same again. */
static int seek_start(struct cursor *cursor)
{
	struct cpu_stream *stream = cursor->stream;
	struct resume *resume = &cursor->resume;
	uint64_t *number = &cursor->place.number;

	if (resume_start(resume, stream, &cursor->bounds))
		return -ENOMEM;
	if (cursor->bounds.lower.time || cursor->bounds.lower.clock_epoch)
		*number = stream->ops->find(stream, cursor->bounds.lower);
	while (stream->end != STREAM_ENDLESS && resume->mode && *number < stream->end) {
		struct block *block;
		int err = stream->ops->get(stream, number, &block);

		if (err)
			return err;
		err = block ? resume_scan(resume, block, find_begin(cursor, block),
					  &cursor->bounds) :
			      0;
		block_unref(block);
		if (err)
			return err;
		*number += resume->mode != RESUME_NONE;
	}
	return owe_gaps(cursor);
}

/* Going backward, all that can be missing is what is older than the stream. */
static int owe_forgotten(struct cursor *cursor)
{
	struct resume *resume = &cursor->resume;
	struct bounds bounds = cursor->bounds;

	cursor->owes_them_last = resume->mode == RESUME_SINCE;
	if (resume->mode == RESUME_BY_TIME)
		bounds.lower = bounds.upper;
	if (resume_start(resume, cursor->stream, &bounds))
		return -ENOMEM;
	resume->mode = RESUME_NONE;
	return owe_gaps(cursor);
}

int cursor_init(struct cursor *cursor, struct cpu_stream *stream, struct bounds bounds,
		bool is_backward, struct resume resume)
{
	*cursor = (struct cursor){ stream, bounds, is_backward, .place.number = stream->first,
				   .resume = resume };
	cursor->place.has_ended = position_compare(bounds.lower, bounds.upper) > 0;
	if (cursor->place.has_ended)
		return 0;
	return is_backward ? owe_forgotten(cursor) ?: seek_end(cursor) : seek_start(cursor);
}

void cursor_deinit(struct cursor *cursor)
{
	block_unref(cursor->block);
	block_unref(cursor->owed_gaps);
	block_unref(cursor->postponed);
	block_unref(cursor->sequel);
	array_deinit(&cursor->resume.gaps);
}

static void leave_block(struct cursor *cursor)
{
	struct cursor_place *place = &cursor->place;

	if (cursor->block && cursor->block == cursor->owed_gaps) {
		place->owes_gaps = false;
	} else {
		place->number += cursor->is_backward ? -1 : 1;
		place->has_ended = cursor->is_last_block;
		if (cursor->is_backward && cursor->looks_ahead) {
			block_unref(cursor->sequel);
			cursor->sequel = take_ptr(cursor->block);
		}
	}
	block_unref(take_ptr(cursor->block));
	place->done = 0;
}

static int get_block(struct cursor *cursor)
{
	uint64_t number = cursor->place.number - cursor->is_backward;
	struct block *block = take_ptr(cursor->postponed);
	int err;

	if (cursor->sequel && !cursor->is_backward) {
		block = take_ptr(cursor->sequel);
		number = cursor->sequel_number;
	}
	err = block ? 0 : cursor->stream->ops->get(cursor->stream, &number, &block);
	if (!err) {
		cursor->block = block;
		cursor->place.number = number + cursor->is_backward;
	}
	return err;
}

/* The gaps of an endless stream can be counted again only as they come. */
static int get_resuming(struct cursor *cursor)
{
	struct block *block;
	int err = get_block(cursor);

	if (err)
		return err;
	block = take_ptr(cursor->block);
	err = resume_scan(&cursor->resume, block, find_begin(cursor, block), &cursor->bounds);
	if (err || !cursor->resume.mode) {
		cursor->postponed = block;
	} else {
		cursor->place.number++;
		block_unref(block);
	}
	return err;
}

int cursor_load(struct cursor *cursor)
{
	struct cursor_place *place = &cursor->place;
	struct cpu_stream *stream = cursor->stream;
	bool is_at_end = place->number == (cursor->is_backward ? stream->first : stream->end);
	uint32_t begin = 0, end = 0;
	int err;

	cursor->is_last_block = false;
	if (place->owes_gaps && (is_at_end || !cursor->owes_them_last)) {
		cursor->block = block_ref(cursor->owed_gaps);
		end = cursor->block->entry_count;
	} else if (is_at_end) {
		place->has_ended = true;
		return 0;
	} else if (cursor->resume.gaps.count) {
		block_unref(take_ptr(cursor->owed_gaps));
		return owe_gaps(cursor);
	} else if (cursor->resume.mode) {
		return get_resuming(cursor);
	} else if ((err = get_block(cursor))) {
		return err;
	} else if (cursor->block) {
		begin = find_begin(cursor, cursor->block);
		end = find_end(cursor, cursor->block, &cursor->is_last_block);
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

int cursor_look_ahead(struct cursor *cursor)
{
	uint64_t number = cursor->place.number + !cursor->is_backward;
	struct block *block;
	int err;

	cursor->looks_ahead = true;
	if (cursor->sequel || cursor->block == cursor->owed_gaps || number == cursor->stream->end)
		return 0;
	err = cursor->stream->ops->get(cursor->stream, &number, &block);
	if (err)
		return err == -EAGAIN ? 0 : err;
	cursor->sequel = block;
	cursor->sequel_number = number;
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

void cursor_rest(struct cursor *cursor)
{
	block_unref(take_ptr(cursor->sequel));
	block_unref(take_ptr(cursor->block));
}

void cursor_move_to(struct cursor *cursor, struct cursor_place place)
{
	const struct cursor_place *now = &cursor->place;

	if (place.number != now->number || place.done != now->done ||
	    place.has_ended != now->has_ended || place.owes_gaps != now->owes_gaps)
		cursor_rest(cursor);
	cursor->place = place;
}
