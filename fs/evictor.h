/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Has the kernel forget the views that are least used. It would drop even a process's working
 * directory, and getcwd() would then fail, so those are first sought in /proc and counted as used.
 * The receiving thread calls this; the workers do what may block.
 */
#pragma once

#include "base/process.h"
#include "exec/executor.h"
#include "node.h"

enum survey_state {
	SURVEY_IDLE,
	SURVEY_RUNNING,
	SURVEY_DONE,
};

/* A look at every process's working directory. A worker owns it while it is running. */
struct survey {
	struct job job;
	_Atomic enum survey_state state;
	uint64_t started_at; /* in uses of views */
	struct inode_list inodes;
	int err;
};

struct evictor {
	struct executor *executor;
	struct survey survey;
	uint64_t surveyed_at;  /* when the last survey that has been applied started */
	atomic_uint evictions; /* given to the workers, and not done yet */
};

void evictor_init(struct evictor *evictor, struct executor *executor);
/* Once the workers have stopped. */
void evictor_deinit(struct evictor *evictor);

/* Call it after each lookup. */
void evictor_run(struct evictor *evictor, struct node_table *nodes, struct fuse_session *session);
