// SPDX-License-Identifier: LGPL-2.1-or-later
#include "query/restamp.h"

#include "task/stamp.h"

/* The rest of the block is likely to need the same, so later ranges are cut from the copy. */
static void replace_in_cursor(struct cursor *cursor, const struct block *block, struct block *copy)
{
	if (cursor->block != block)
		return;
	cursor->entry = copy->entries + (cursor->entry - block->entries);
	block_unref(cursor->block);
	cursor->block = block_ref(copy);
}

static int restamp_run(struct task_store *store, struct cutter *cutter, struct range *range,
		       struct run *run)
{
	struct block *block = run->block, *copy = block_ref(block);
	struct block *next = lookahead_successor(&range->lookahead, block);

	if (!array_reserve(&range->lookahead.successors, 1) || task_stamp(store, &copy)) {
		block_unref(copy);
		return -ENOMEM;
	}
	if (next)
		array_put(&range->lookahead.successors,
			  (struct successor){ copy, block_ref(next) });
	replace_in_cursor(&cutter->lanes[run->stream].cursor, block, copy);
	run->first = copy->entries + (run->first - block->entries);
	run->block = copy;
	block_unref(block);
	return 0;
}

int restamp_range(const struct stream_set *set, struct cutter *cutter, struct range *range)
{
	struct subscription *subscription = set->subscription;
	unsigned int flags = task_store_flags(set->tasks);
	int err = 0;

	if (!(flags & (STORE_HAS_CHANGES | STORE_HAS_CGROUPS)))
		return 0;
	/* An empty range may be holding back an exec, whose process may soon be gone. */
	if (subscription->ops->learn_tasks)
		err = subscription->ops->learn_tasks(subscription, range->lookahead.end_time);
	if (!(flags & STORE_HAS_CHANGES))
		return err;
	array_for_each(run, &range->runs)
		if (!err && !task_stamps_hold(set->tasks, run->block, run->first, run->count))
			err = restamp_run(set->tasks, cutter, range, run);
	return err;
}
