// SPDX-License-Identifier: LGPL-2.1-or-later
/* What perf's records say that each task was called, and when. All zeroes is none. */
#pragma once

#include "block/block.h"

struct naming;

struct perf_tasks {
	ARRAY_OF(struct naming);
	bool is_full;
};

void perf_tasks_deinit(struct perf_tasks *tasks);

/* These take records in any order. Past a limit, they only set @is_full. */
int perf_tasks_rename(struct perf_tasks *tasks, int32_t pid, uint64_t time, struct bytes name);
int perf_tasks_fork(struct perf_tasks *tasks, int32_t pid, uint64_t time, int32_t parent);

/* After this it is immutable. */
int perf_tasks_settle(struct perf_tasks *tasks);

/* The name at @time, of TASK_NAME_SIZE bytes, or NULL. That holds until *@last, inclusive. */
const char *perf_tasks_find(const struct perf_tasks *tasks, int32_t pid, uint64_t time,
			    uint64_t *last);
