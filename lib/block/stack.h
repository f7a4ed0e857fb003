/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The kernel writes an event's stacks as records of their own, right after it on the same CPU. Only
 * the records of an interrupt can come between.
 */
#pragma once

#include "block/batch.h"

/* How many entries after its event a stack is sought. */
#define STACK_MAX_DISTANCE 64

/* Each has no block if the event has no such stack. */
struct stacks {
	struct item kernel;
	struct item user;
};

/* Those of @event, an item of @batch. Its reader must look ahead, or a few will be missed. */
struct stacks stacks_of(const struct batch *batch, struct item event);

/* Whether no stack after @item can be that of an event before it. */
bool ends_all_stacks(struct item item);

/*
 * A block whose first entry is @event, at the same position and with the same stacks, but that
 * holds no other memory. NULL if out of memory.
 */
struct block *block_of_event(const struct batch *batch, struct item event);
