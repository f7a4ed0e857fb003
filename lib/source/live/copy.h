/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Makes blocks of what a mapped ring has yet to hand over, and consumes nothing. */
#pragma once

#include "source/live/internal.h"

struct copy_request {
	uint64_t now;	       /* the clock's reading at open */
	uint64_t since, until; /* the times worth copying */

	/* Takes the reference to @block. An error ends the copy. */
	int (*add_block)(void *context, struct block *block);
	void *context;

	unsigned int tries; /* these two start zeroed */
	bool is_being_written;
};

/*
 * The caller holds cpu->lock, and has just mapped the ring. -EAGAIN means that it was reset or
 * consumed meanwhile, and that the blocks so far are void: start again, with the same @request.
 * After some tries, it does without sequence numbers instead.
 */
int cpu_copy(struct cpu_buffer *cpu, struct copy_request *request);
