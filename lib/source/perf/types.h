// SPDX-License-Identifier: LGPL-2.1-or-later
/* The types of the records that are made of a perf.data, and that it has no formats for. */
#pragma once

#include "source/perf/contents.h"

struct stack_ids {
	uint16_t kernel;
	uint16_t user;
	bool is_plain; /* the user stacks are addresses, since the file has no mapping */
};

struct perf_types {
	struct stack_ids of_tracepoints;
	struct stack_ids of_counters;
};

/* Adds the types of the counters' samples and of the stacks, after the file's own. */
int perf_types_add(struct perf_contents *contents, struct catalog *catalog, struct perf_types *ret,
		   struct error *error);
