// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A user stack needs its process's mappings as they were at its time, and a perf.data is in that
 * order only within each CPU. So such samples are sorted first, and then gone through together with
 * the side-band records. Each becomes an event with its stacks, in a second sorted file.
 */
#pragma once

#include "source/perf/contents.h"

struct stack_ids {
	uint16_t kernel;
	uint16_t user;
	bool is_plain; /* the user stacks are addresses, since the file has no mapping */
};

struct replay_types {
	struct stack_ids of_tracepoints;
	struct stack_ids of_counters;
};

/* Adds the types of the counters' samples and of the stacks, after the file's own. */
int perf_replay_add_types(struct perf_contents *contents, struct catalog *catalog,
			  struct replay_types *ret, struct error *error);

/* @fd is the perf.data. The objects go to @instance. After a failure, it can be tried again. */
int perf_replay(struct perf_contents *contents, int fd, const struct replay_types *types,
		struct instance *instance, struct error *error);
