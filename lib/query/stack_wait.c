// SPDX-License-Identifier: LGPL-2.1-or-later
#include "query/stack_wait.h"

/* A trigger with a condition gives only some events a stack, so every event waits this long. */
#define ANY_STACK_PATIENCE (10 * MSEC)

/* A stack that is due never comes if tracing stopped, or the option was set, after its event. */
#define DUE_STACK_PATIENCE SEC

/* The kernel's settings are files, which are not worth reading for each event. */
#define SETTINGS_LIFETIME (100 * MSEC)

void stack_wait_deinit(struct stack_wait *wait)
{
	array_deinit(&wait->by_type);
}

unsigned int stack_wait_due(struct stack_wait *wait, const struct event_type *type)
{
	struct subscription *subscription = wait->subscription;
	uint64_t now = monotonic_now();
	struct due_stacks *due;

	if (!subscription->ops->due_stacks)
		return 0;
	while (type && wait->by_type.count <= type->index &&
	       array_add(&wait->by_type, (struct due_stacks){ 0 }))
		continue;
	if (!type || wait->by_type.count <= type->index)
		return subscription->ops->due_stacks(subscription, type);
	due = &wait->by_type.items[type->index];
	if (!due->asked_at || now - due->asked_at > SETTINGS_LIFETIME)
		*due = (struct due_stacks){ now,
					    subscription->ops->due_stacks(subscription, type) };
	return due->kinds;
}

uint32_t stack_wait_count_settled(const struct cursor *cursor)
{
	const struct block *block = cursor->block;
	const struct block_entry *end = block->entries + block->entry_count, *entry = end - 1;

	while (entry > cursor->entry && end - entry < STACK_MAX_DISTANCE &&
	       !ends_all_stacks((struct item){ block, entry }))
		entry--;
	return entry - cursor->entry;
}

static unsigned int kinds_to_come(const struct cursor *cursor)
{
	struct successor successors[STACK_MAX_DISTANCE];
	struct batch batch = { .lookahead.successors = { successors,
							 .count = cursor->successors.count } };

	for (size_t i = 0; i < cursor->successors.count; i++)
		successors[i] = cursor_successor(cursor, i);
	return stacks_to_come(&batch, (struct item){ cursor->block, cursor->entry });
}

bool stack_wait_holds(struct stack_wait *wait, struct cursor *cursor)
{
	struct item event = { cursor->block, cursor->entry };
	uint64_t seen_at = event.block->seen_at, empty_at = cursor->stream->empty_at;
	unsigned int to_come = item_gap(event) ? 0 : kinds_to_come(cursor);

	/* A sample's stacks are always in its own block. */
	if (!to_come || event.block->origin.kind == STREAM_PERF)
		return false;
	if (empty_at < seen_at + ANY_STACK_PATIENCE)
		return true;
	if (empty_at < seen_at + DUE_STACK_PATIENCE &&
	    to_come & stack_wait_due(wait, item_record(event).type))
		return true;
	late_stacks_expect(&cursor->late_stacks, event, to_come & wait->shown);
	return false;
}
