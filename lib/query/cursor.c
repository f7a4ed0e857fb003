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
	/*
	 * A reset is always given: its time is not known, but it came after the stream was opened.
	 */
	if (cursor->stream->end == STREAM_ENDLESS && block->gap_count &&
	    block->gaps->gap.cause == LOSS_RESET)
		return 0;
	return block_count_before(block, cursor->bounds.lower, false);
}

static int owe_gaps(struct cursor *cursor)
{
	int err = resume_take_gaps(&cursor->resume, cursor->stream, &cursor->owed_gaps);

	cursor->place.owes_gaps = cursor->owed_gaps;
	return err;
}

/*
 * The gaps of a stream that ends are scanned at once, so that going back to a bookmark gives the
 * same again.
 */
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

static void drop_successors(struct cursor *cursor)
{
	array_for_each(successor, &cursor->successors)
		block_unref(successor->block);
	cursor->successors.count = 0;
	cursor->has_seen_enough = false;
}

void cursor_deinit(struct cursor *cursor)
{
	block_unref(cursor->block);
	block_unref(cursor->owed_gaps);
	block_unref(cursor->postponed);
	drop_successors(cursor);
	array_deinit(&cursor->successors);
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
			drop_successors(cursor);
			if (cursor->block)
				array_put(&cursor->successors,
					  (struct numbered_block){ take_ptr(cursor->block),
								   place->number });
		}
	}
	block_unref(take_ptr(cursor->block));
	place->done = 0;
	cursor->has_seen_enough = false;
}

/*
 * A stack that arrives after its event was passed on is lost to that event, and is reported as a
 * gap.
 */
static int add_late_gap(struct cursor *cursor, struct numbered_block next)
{
	struct late_stacks late = cursor->late_stacks;
	struct timed_gap gap = { { .lost = late_stacks_count(&late, next.block),
				   .cause = LOSS_LATE },
				 next.block->entries->time };
	struct block *block;

	if (gap.gap.lost) {
		block = block_of_gaps(&next.block->origin, next.block->base_seq - gap.gap.lost,
				      &gap, 1);
		if (!block)
			return -ENOMEM;
		array_put(&cursor->successors, (struct numbered_block){ block, next.number - 1 });
	}
	cursor->late_stacks = late;
	return 0;
}

/* Appends block @number to the successors. Returns 1, or 0 if it has no entries. */
static int add_successor(struct cursor *cursor, uint64_t number)
{
	struct numbered_block next = { .number = number };
	int err;

	if (!array_reserve(&cursor->successors, 2))
		return -ENOMEM;
	err = cursor->stream->ops->get(cursor->stream, &next.number, &next.block);
	if (err || !next.block)
		return err;
	err = add_late_gap(cursor, next);
	if (err) {
		block_unref(next.block);
		return err;
	}
	array_put(&cursor->successors, next);
	return 1;
}

static int take_successor(struct cursor *cursor)
{
	struct numbered_block *successors = cursor->successors.items;

	cursor->block = successors->block;
	cursor->place.number = successors->number;
	memmove(successors, successors + 1, --cursor->successors.count * sizeof(*successors));
	return 0;
}

static int get_block(struct cursor *cursor)
{
	uint64_t number = cursor->place.number - cursor->is_backward;
	struct block *block = take_ptr(cursor->postponed);
	int err;

	if (!block && !cursor->successors.count && late_stacks_expects_any(&cursor->late_stacks) &&
	    (err = add_successor(cursor, number)) < 0)
		return err;
	if (cursor->successors.count && !cursor->is_backward)
		return take_successor(cursor);
	err = block ? 0 : cursor->stream->ops->get(cursor->stream, &number, &block);
	if (!err) {
		cursor->block = block;
		cursor->place.number = number + cursor->is_backward;
	}
	return err;
}

/*
 * Gets a block for a reader that resumes. An endless stream's gaps can be recounted only as they
 * come.
 */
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

static bool has_seen_enough(const struct cursor *cursor)
{
	uint32_t distance = 0;

	array_for_each(successor, &cursor->successors)
		for (uint32_t i = 0; i < successor->block->entry_count; i++)
			if (++distance == STACK_MAX_DISTANCE ||
			    ends_all_stacks((struct item){ successor->block,
							   &successor->block->entries[i] }))
				return true;
	return false;
}

int cursor_look_ahead(struct cursor *cursor)
{
	/* Going backward, leave_block() needs room for one. */
	if (!cursor->looks_ahead && !array_reserve(&cursor->successors, 1))
		return -ENOMEM;
	cursor->looks_ahead = true;
	cursor->has_seen_enough |= cursor->block == cursor->owed_gaps;
	while (!cursor->has_seen_enough && !(cursor->has_seen_enough = has_seen_enough(cursor))) {
		uint64_t number = cursor->successors.count ?
					  array_last(&cursor->successors)->number + 1 :
					  cursor->place.number + !cursor->is_backward;
		int more = number == cursor->stream->end ? 0 : add_successor(cursor, number);

		if (more < 0)
			return more == -EAGAIN ? 0 : more;
		if (!more) {
			cursor->has_seen_enough = true;
			break;
		}
	}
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
	drop_successors(cursor);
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
