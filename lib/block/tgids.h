/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which process each task is a thread of, as the kernel's files and events tell of it. */
#pragma once

#include "block/batch.h"
#include "block/task_table.h"

#define TGIDS_MAX_TEXT (64 * MIB)

/* In the header_event of an exported trace.dat, it starts each line that is as in saved_tgids. */
#define EXPORTED_TGID_PREFIX "# tgid "

/* Adds the lines of @text that are @prefix and then "PID TGID". The tasks have no names. */
int tgids_parse(struct task_table *table, const char *text, const char *prefix);

static inline int32_t tgids_find(const struct task_table *table, int32_t pid)
{
	const struct task *task = task_table_find(table, pid);

	return task ? task->tgid : 0;
}

/* From @time on, task @pid is in the process of task @sibling, or leads its own if that is @pid. */
struct birth {
	uint64_t time;
	int32_t pid;
	int32_t sibling;
	bool is_exec;	/* the task was there before */
	bool is_worker; /* the kernel made it for its process, as for io_uring */
};

bool type_tells_of_births(const struct event_type *type);

/* False if @item tells of none. */
bool birth_of(struct item item, struct birth *ret);
