/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A reader can come between an event and its stacks, which the kernel writes after it. This decides
 * whether the latest event of a CPU goes on, or waits for the ring to show what follows it.
 */
#pragma once

#include "query/cursor.h"
#include "source/source.h"

struct due_stacks {
	uint64_t asked_at;
	unsigned int kinds;
};

/* One thread uses it at a time. The owner sets the first two members, and zeroes the rest. */
struct stack_wait {
	struct subscription *subscription;
	unsigned int shown; /* the kinds that stack= names: the loss of one of those is told */
	ARRAY(struct due_stacks) by_type;
};

void stack_wait_deinit(struct stack_wait *wait);

/* The kinds that the kernel writes after each event of @type, or with NULL, of any type. */
unsigned int stack_wait_due(struct stack_wait *wait, const struct event_type *type);

/* These are for a cursor that has looked ahead, and has not seen enough. */

/* How many of its next entries have all the stacks that they will get. */
uint32_t stack_wait_count_settled(const struct cursor *cursor);

/* Whether its next entry must wait. If not, the cursor watches for stacks that come too late. */
bool stack_wait_holds(struct stack_wait *wait, struct cursor *cursor);
