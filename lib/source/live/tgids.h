/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds the running kernel's tasks' processes, and remembers them after they exit. Thread-safe. */
#pragma once

#include "block/tgids.h"

struct live_tgids {
	pthread_mutex_t lock;
	int tracefs;
	bool may_ask_proc;

	/* When the first is full, it replaces the second. */
	struct task_table recent;
	struct task_table older;

	struct task_table kernel; /* saved_tgids, when last read */
	uint64_t read_at;
	uint64_t read_cost;
};

void live_tgids_init(struct live_tgids *tgids, int tracefs);
void live_tgids_deinit(struct live_tgids *tgids);

/* The next lookup may read saved_tgids again. */
void live_tgids_expire(struct live_tgids *tgids);

/* @instance is the directory of the one that the pid was met in. 0 if it is unknown. */
int32_t live_tgids_find(struct live_tgids *tgids, int instance, int32_t pid);

/* Gives each task of @block, which is not yet shared, its tgid. */
void live_tgids_fill(struct live_tgids *tgids, int instance, struct block *block, bool has_births);
