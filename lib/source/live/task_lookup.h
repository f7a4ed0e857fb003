/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Asks the running kernel about its tasks: /proc about those that are alive, and saved_cmdlines and
 * saved_tgids about the rest. Each may take only a share of the time. Thread-safe.
 */
#pragma once

#include "source/kernel/task_table.h"

/* One of the kernel's lists, as it was when last read. */
struct kernel_list {
	struct task_table table;
	uint64_t read_at; /* when that began; 0 if the next use is to read it again */
	uint64_t cost;
};

struct task_lookup {
	pthread_mutex_t lock;
	int tracefs;
	struct kernel_list names;
	struct kernel_list tgids;
	struct task_table former_names; /* those that have left saved_cmdlines */
	uint64_t paid_until;		/* by then, asking /proc has had no more than its share */
};

void task_lookup_init(struct task_lookup *lookup, int tracefs);
void task_lookup_deinit(struct task_lookup *lookup);

/* The next use of each list reads it again. */
void task_lookup_expire(struct task_lookup *lookup);
/* Reads saved_cmdlines now, so that nobody has to wait for it. */
void task_lookup_preload(struct task_lookup *lookup);

/* The times here are those of monotonic_now(). */
struct name_request {
	uint64_t since;	   /* a name is wanted from this time or later */
	bool only_proc;	   /* unless that lacks the tasks of other pid namespaces */
	bool has_reloaded; /* saved_cmdlines, for an earlier task of the same request */
};

/*
 * Fills in @task's name if it can. Returns a time at which the task had it, or 0 if that may be
 * earlier than was asked for.
 */
uint64_t task_lookup_name(struct task_lookup *lookup, struct name_request *request,
			  struct task *task);

/* @instance is the directory of the one that @pid was met in. @guess may be 0, as is the unknown.
 */
int32_t task_lookup_tgid(struct task_lookup *lookup, int instance, int32_t pid, int32_t guess);
