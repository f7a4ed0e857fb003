// SPDX-License-Identifier: LGPL-2.1-or-later
#include "query/range.h"

int range_copy(struct range *to, const struct range *from, const struct cpu_set *cpus)
{
	const struct lookahead *ahead = &from->lookahead;

	if (!array_reserve(&to->runs, from->runs.count) ||
	    !array_reserve(&to->lookahead.successors, ahead->successors.count) ||
	    !array_reserve(&to->lookahead.gaps_ahead, ahead->gaps_ahead.count))
		return -ENOMEM;
	array_for_each(run, &from->runs) {
		if (!cpu_set_has(cpus, run->block->origin.cpu))
			continue;
		block_ref(run->block);
		array_put(&to->runs, *run);
		to->entry_count += run->count;
	}
	array_for_each(successor, &ahead->successors) {
		block_ref(successor->next);
		array_put(&to->lookahead.successors, *successor);
	}
	array_for_each(cpu, &ahead->gaps_ahead)
		array_put(&to->lookahead.gaps_ahead, *cpu);
	to->lookahead.end_time = ahead->end_time;
	to->size = from->size;
	to->is_backward = from->is_backward;
	to->is_last = from->is_last;
	to->lag = from->lag;
	to->symtab = symtab_ref(from->symtab);
	return 0;
}
