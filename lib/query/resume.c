// SPDX-License-Identifier: LGPL-2.1-or-later
#include "query/resume.h"

/* Room for it has been reserved. */
static void add_gap(struct resume *resume, uint64_t lost, enum loss_cause cause,
		    struct position position)
{
	array_put(&resume->gaps,
		  (struct timed_gap){ { .lost = lost, .cause = cause }, position.time });
	resume->told = position;
	/* Nothing can be counted across a gap of unknown size. */
	if (lost == LOST_UNKNOWN && resume->mode == RESUME_BY_SEQUENCE)
		resume->mode = RESUME_BY_TIME;
}

static void raise_past(struct bounds *bounds, struct position position)
{
	position.seq++;
	if (position_compare(position, bounds->lower) > 0)
		bounds->lower = position;
}

static bool has_forgotten(const struct resume *resume, const struct cpu_stream *stream,
			  const struct bounds *bounds)
{
	const struct forgotten *forgotten = &stream->forgotten;

	if (resume->mode == RESUME_BY_SEQUENCE)
		return resume->told.seq < stream->base.seq;
	/*
	 * When a reset happened is not known, so a reader that asks by time is not told of what it
	 * cleared.
	 */
	if (resume->mode == RESUME_SINCE && forgotten->cause == LOSS_RESET)
		return false;
	return forgotten->is_any && position_compare(forgotten->last, bounds->lower) >= 0;
}

int resume_start(struct resume *resume, const struct cpu_stream *stream, struct bounds *bounds)
{
	struct position start = { resume->after.clock_epoch, resume->after.time,
				  cpu_stream_id(stream), stream->base.seq };
	bool is_by_sequence = resume->mode == RESUME_BY_SEQUENCE;
	uint64_t lost = is_by_sequence ? seq_distance(resume->told.seq, start.seq) : LOST_UNKNOWN;

	if (resume->told.seq) {
		bounds->lower = resume->told;
		bounds->lower.seq++;
	}
	if (!is_by_sequence)
		resume->told = (struct position){ 0 };
	if (resume->mode != RESUME_NONE && has_forgotten(resume, stream, bounds)) {
		if (!array_reserve(&resume->gaps, 1))
			return -ENOMEM;
		/* In another run, an event that the reader has had may have another number. */
		if (is_by_sequence && lost == LOST_UNKNOWN) {
			resume->after.seq = UINT64_MAX - 1;
			raise_past(bounds, resume->after);
		}
		add_gap(resume, lost, stream->forgotten.cause, start);
	}
	if (resume->mode == RESUME_SINCE || !stream->is_numbered)
		resume->mode = RESUME_NONE;
	return 0;
}

static void recount(struct resume *resume, const struct block *block, struct gap gap,
		    struct position position)
{
	uint64_t told = resume->told.seq;

	if (resume->mode == RESUME_BY_TIME)
		add_gap(resume, gap.was_shown ? LOST_UNKNOWN : gap.lost, gap.cause, position);
	else if (!block->is_numbered || (gap.lost == LOST_UNKNOWN && position.seq >= told))
		add_gap(resume, LOST_UNKNOWN, gap.cause, position);
	else if (position.seq > told)
		add_gap(resume, seq_distance(told, position.seq), gap.cause, position);
}

int resume_scan(struct resume *resume, const struct block *block, uint32_t begin,
		struct bounds *bounds)
{
	if (!array_reserve(&resume->gaps, block->gap_count + 1))
		return -ENOMEM;
	for (; begin < block->entry_count; begin++) {
		struct item item = { block, &block->entries[begin] };
		struct position position = position_of(item);

		if (!bounds->upper_is_time && position_compare(position, bounds->upper) > 0)
			break;
		if (item_gap(item)) {
			recount(resume, block, *item_gap(item), position);
			raise_past(bounds, position);
			continue;
		}
		/*
		 * Numbers can be missing with no gap to explain them, if events came too late for
		 * their place in a merge.
		 */
		position.seq--;
		if (resume->mode == RESUME_BY_SEQUENCE && position.seq != resume->told.seq)
			add_gap(resume, seq_distance(resume->told.seq, position.seq),
				LOSS_SLOW_READER, position);
		break;
	}
	if (begin < block->entry_count)
		resume->mode = RESUME_NONE;
	return 0;
}

int resume_take_gaps(struct resume *resume, const struct cpu_stream *stream, struct block **ret)
{
	const struct timed_gap *gaps = resume->gaps.items;
	struct block_origin origin = { stream->cpu, resume->after.clock_epoch,
				       .kind = stream->kind };
	size_t count = resume->gaps.count;
	uint64_t base_seq = resume->told.seq;

	for (size_t i = 0; i < count; i++)
		base_seq -= gap_seq_count(gaps[i].gap);
	*ret = count ? block_of_gaps(&origin, base_seq, gaps, count) : NULL;
	if (count && !*ret)
		return -ENOMEM;
	array_deinit(&resume->gaps);
	return 0;
}
