// SPDX-License-Identifier: LGPL-2.1-or-later
#include "query/range.h"

#include "query/resume.h"

/* As for a cursor, a gap that reaches back across the upper bound is kept. */
static struct run clip_run(struct run run, const struct bounds *bounds)
{
	const struct block *block = run.block;
	uint32_t first = run.first - block->entries, last = first + run.count;
	uint32_t begin = block_count_before(block, bounds->lower, false);
	uint32_t end = block_count_before(block, bounds->upper, true);

	while (end < last && entry_is_gap(&block->entries[end]))
		end++;
	begin = MAX(begin, first);
	end = MIN(end, last);
	run.first = block->entries + begin;
	run.count = end > begin ? end - begin : 0;
	return run;
}

/* A range that ends before the lower bound says nothing of the time in view, or of its gaps. */
static void clip_lookahead(struct lookahead *lookahead, const struct bounds *bounds)
{
	if (lookahead->end_time < bounds->lower.time)
		lookahead->end_time = lookahead->gaps_ahead.count = 0;
	lookahead->end_time = MIN(lookahead->end_time, bounds->upper.time);
}

int range_copy(struct range *to, const struct range *from, const struct cpu_set *cpus,
	       const struct bounds *bounds)
{
	const struct lookahead *ahead = &from->lookahead;

	if (!array_reserve(&to->runs, from->runs.count) ||
	    !array_reserve(&to->lookahead.successors, ahead->successors.count) ||
	    !array_reserve(&to->lookahead.gaps_ahead, ahead->gaps_ahead.count))
		return -ENOMEM;
	array_for_each(whole, &from->runs) {
		struct run run = bounds ? clip_run(*whole, bounds) : *whole;

		if (!run.count || !cpu_set_has(cpus, run.block->origin.cpu))
			continue;
		block_ref(run.block);
		array_put(&to->runs, run);
		to->entry_count += run.count;
	}
	array_for_each(successor, &ahead->successors) {
		block_ref(successor->next);
		array_put(&to->lookahead.successors, *successor);
	}
	array_for_each(cpu, &ahead->gaps_ahead)
		array_put(&to->lookahead.gaps_ahead, *cpu);
	to->lookahead.end_time = ahead->end_time;
	if (bounds)
		clip_lookahead(&to->lookahead, bounds);
	to->size = from->size;
	to->is_backward = from->is_backward;
	to->is_last = from->is_last;
	to->lag = from->lag;
	to->symtab = symtab_ref(from->symtab);
	return 0;
}
