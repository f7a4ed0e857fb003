/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A recording's file of its tasks' histories, which may be growing. Thread-safe. */
#pragma once

#include "source/recording/line_file.h"
#include "source/source.h"

struct task_file {
	pthread_mutex_t lock;
	struct task_store *store; /* NULL if the recording has no such file */
	struct line_file lines;
	unsigned int unseen;
};

void task_file_init(struct task_file *file);
void task_file_deinit(struct task_file *file);

/* Reads what is new in @dir. Gives a snapshot, or NULL, and the events that are to be hidden. */
int task_file_update(struct task_file *file, int dir, struct task_store **ret,
		     unsigned int *unseen);
