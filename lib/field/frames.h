/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The frames of an event's stacks: the kernel's and then the user's, each innermost first. */
#pragma once

#include "block/stack.h"
#include "decode/print/printer.h"

/* Replaces @stack with their frames, which last as those of printer_frames() do. */
int frames_read(struct printer *printer, struct stacks stacks, struct stack *stack);

/* The same, without the code that recorded them. */
int frames_read_callers(struct printer *printer, struct stacks stacks, struct stack *stack);

/* The same, with all of them, each named by its address. */
int frames_read_addresses(struct printer *printer, struct stacks stacks, struct stack *stack);

/* Appends their addresses, as column_identify() wants them. */
void frames_identify(struct stacks stacks, struct buf *out);
