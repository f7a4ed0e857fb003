/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The kernel writes an event's stacks as records of their own, right after it on the same CPU. Only
 * the records of an interrupt can come between.
 */
#pragma once

#include "block/batch.h"

/* A stack is sought for this many entries after its event. */
#define STACK_MAX_DISTANCE 64

/* An event's stacks. An item with no block means that there is none of that kind. */
struct stacks {
	struct item kernel;
	struct item user;
};

/* The stacks of @event, an item of @batch. Its reader must look ahead, or a few will be missed. */
struct stacks stacks_of(const struct batch *batch, struct item event);

/* Most events are followed by an ordinary one of the same context, which rules a stack out. */
static inline bool may_have_stack(struct item event)
{
	const struct block_entry *next = event.entry + 1;
	struct record record;
	uint8_t flags;

	if (unlikely(next == event.block->entries + event.block->entry_count || entry_is_gap(next)))
		return true;
	record = block_record(event.block, next);
	flags = record.data[RECORD_FLAGS_OFFSET];
	return !record.type || record.type->stack ||
	       (flags & (FLAG_NMI | FLAG_HARDIRQ | FLAG_SOFTIRQ) &&
		flags != event.block->data[event.entry->offset + RECORD_FLAGS_OFFSET]);
}

/* Those of @event's stacks that are among @kinds, a mask of enum stack_kind. */
static inline struct stacks stacks_among(const struct batch *batch, struct item event,
					 unsigned int kinds)
{
	struct stacks stacks = { 0 };

	if (unlikely(may_have_stack(event)))
		stacks = stacks_of(batch, event);
	if (!(kinds & STACK_KERNEL))
		stacks.kernel.block = NULL;
	if (!(kinds & STACK_USER))
		stacks.user.block = NULL;
	return stacks;
}

/* The kinds that @event may yet get from entries that the lookahead of @batch does not reach. */
unsigned int stacks_to_come(const struct batch *batch, struct item event);

/* Whether a stack that comes after @item cannot belong to an event before @item. */
bool ends_all_stacks(struct item item);

/* A task, a softirq, an irq and an NMI. */
#define CONTEXT_COUNT 4

/*
 * 0 for a task, 1 for a softirq, 2 for an irq and 3 for an NMI: a larger one can interrupt a
 * smaller. A uprobe's records have every flag set, and are a task's.
 */
static inline unsigned int record_context(const struct record *record)
{
	uint8_t flags = *record_flags(record);

	if (likely(!(flags & (FLAG_NMI | FLAG_HARDIRQ | FLAG_SOFTIRQ))) || flags == UINT8_MAX)
		return 0;
	return flags & FLAG_NMI ? 3 : flags & FLAG_HARDIRQ ? 2 : 1;
}

/*
 * The events of one CPU that were passed on before their stacks could arrive. All zeroes is none.
 */
struct late_stacks {
	uint8_t kinds[CONTEXT_COUNT];
};

void late_stacks_expect(struct late_stacks *late, struct item event, unsigned int kinds);
bool late_stacks_expects_any(const struct late_stacks *late);
/* Takes in the CPU's next block, and returns how many of those stacks it has. */
unsigned int late_stacks_count(struct late_stacks *late, const struct block *block);

/*
 * A block whose first entry is @event, at the same position and with the same stacks, but that
 * holds no other memory. NULL if out of memory.
 */
struct block *block_of_event(const struct batch *batch, struct item event);
