/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An event's stacks as two records, the kernel's and the user's. One that is missing has no type.
 */
#pragma once

#include "block/stack.h"

/* Only those of @kinds. They last as long as @batch. */
static inline void stack_records_of(const struct batch *batch, struct item event,
				    unsigned int kinds, struct record ret[2])
{
	struct stacks stacks = stacks_of(batch, event);

	ret[0] = ret[1] = (struct record){ 0 };
	if (stacks.kernel.block && kinds & STACK_KERNEL)
		ret[0] = item_record(stacks.kernel);
	if (stacks.user.block && kinds & STACK_USER)
		ret[1] = item_record(stacks.user);
}

/* A copy that outlasts the batch. */
struct kept_stacks {
	struct record records[2];
	uint8_t bytes[];
};

static inline size_t kept_stacks_size(const struct record records[2])
{
	return sizeof(struct kept_stacks) + records[0].size + records[1].size + RECORD_SLACK;
}

static inline void kept_stacks_fill(struct kept_stacks *kept, const struct record records[2])
{
	uint8_t *to = kept->bytes;

	for (size_t i = 0; i < 2; i++) {
		kept->records[i] = (struct record){ records[i].type, to, records[i].size };
		if (records[i].size)
			to = mempcpy(to, records[i].data, records[i].size);
	}
	memset(to, 0, RECORD_SLACK);
}
