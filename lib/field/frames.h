/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The frames of an event's stacks: the kernel's and then the user's, each innermost first. */
#pragma once

#include "block/stack.h"
#include "decode/printer.h"

/* Those of @event's stacks that are among @kinds, a mask of enum stack_kind. */
struct stacks stacks_among(const struct batch *batch, struct item event, unsigned int kinds);

/* Appends them as the text shows them, with a newline between each two. */
void frames_print(struct printer *printer, struct stacks stacks, struct buf *out);

/* Appends their addresses, as column_identify() wants them. */
void frames_identify(struct stacks stacks, struct buf *out);
