/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Names the running kernel's tasks, and remembers them after it has forgotten. Thread-safe. */
#pragma once

#include "block/task_table.h"
#include "block/wall.h"

struct task_names {
	pthread_mutex_t lock;
	int tracefs;
	bool may_ask_proc;

	struct task_table kernel; /* saved_cmdlines, when last read */
	uint64_t read_at;
	uint64_t read_cost;
	uint64_t read_wall;  /* the time of day before that read */
	uint64_t paid_until; /* what correcting has cost, as the time that it takes to earn it */

	/* Every other name seen. When the first is full, it replaces the second. */
	struct task_table recent;
	struct task_table older;
};

void task_names_init(struct task_names *names, int tracefs);
void task_names_deinit(struct task_names *names);

/* The next lookup reads saved_cmdlines again. */
void task_names_expire(struct task_names *names);

void task_names_fill(struct task_names *names, struct task *tasks, size_t count);
void task_names_learn(struct task_names *names, const struct task *task);

/*
 * A task may have called exec since saved_cmdlines was read, or have a dead task's pid. This
 * renames those of an unshared @block. @exit is the type of a task's exit, if the block has one.
 */
void task_names_correct(struct task_names *names, struct block *block,
			const struct event_type *exit, struct wall_clock *wall,
			uint32_t clock_epoch);
