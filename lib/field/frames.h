/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The frames of an event's stacks: the kernel's and then the user's, each innermost first. */
#pragma once

#include "block/stack.h"
#include "decode/print/printer.h"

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

/* Replaces @stack with their frames, which last as those of printer_frames() do. */
int frames_read(struct printer *printer, struct stacks stacks, struct stack *stack);

/* Appends their addresses, as column_identify() wants them. */
void frames_identify(struct stacks stacks, struct buf *out);
