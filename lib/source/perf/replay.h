// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A user stack needs its process's mappings as they were at its time, and a perf.data is in that
 * order only within each CPU. So such samples are sorted first, and then gone through together with
 * the side-band records. Each becomes an event with its stacks, in a second sorted file.
 */
#pragma once

#include "source/perf/types.h"

/* @fd is the perf.data. The objects go to @instance. After a failure, it can be tried again. */
int perf_replay(struct perf_contents *contents, int fd, const struct perf_types *types,
		struct instance *instance, const atomic_bool *is_cancelled, struct error *error);
