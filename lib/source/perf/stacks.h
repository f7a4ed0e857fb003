// SPDX-License-Identifier: LGPL-2.1-or-later
/* A sample's two stacks, from whichever it has: a copy, the CPU's own calls, a chain or an ip. */
#pragma once

#include "program/unwind.h"
#include "source/perf/events.h"

struct address_list {
	size_t count;
	bool is_cut;
	uint64_t addresses[STACK_MAX_DEPTH];
};

/* The first five are the caller's to set. The rest are about the last sample. */
struct perf_stacks {
	struct abi abi;
	enum machine machine;
	bool trusts_chains; /* the recorder has unwound them */
	struct address_spaces *spaces;
	struct unwinder *unwinder;

	struct address_list kernel;
	struct address_list chain;
	struct user_stack user;
	uint64_t cookie; /* if not 0, a later record with this has its user chain */
};

/*
 * @mode is the sample's PERF_RECORD_MISC_CPUMODE_MASK. @late_chain is that later record's, or NULL.
 * Either stack may be left empty. False if the sample is not as its event says.
 */
bool perf_stacks_find(struct perf_stacks *stacks, const struct perf_sample *sample, uint16_t mode,
		      const struct bytes *late_chain);
