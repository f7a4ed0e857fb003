/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Reads the files of /proc that wait for a task to finish its exec, or to unlock its memory. A task
 * can be stuck there, as on a dead file server, and only a fatal signal ends the wait. So a thread
 * of its own reads them, and is replaced if it gets stuck.
 */
#pragma once

#include <sys/types.h>

#include "base/buf.h"

#define PROC_MAX_CMDLINE_SIZE (64 * KIB)

enum task_file {
	TASK_STAT,
	TASK_SYSCALL,
	TASK_STACK,
	TASK_CMDLINE_FILE,
	TASK_MAPS,
	TASK_FILE_COUNT,
};

struct task_files {
	pid_t pid;
	unsigned int wanted;		   /* a bit for each file */
	struct buf texts[TASK_FILE_COUNT]; /* each is empty if it could not be read */
};

struct proc_reader;

/* Start it before any trace, so that its thread is among those that a trace leaves out. */
int proc_reader_start(struct proc_reader **ret);
/* Accepts NULL. */
void proc_reader_stop(struct proc_reader *reader);

/*
 * Reads the files of each of @tasks that is not stuck. It may replace *@reader, even by NULL. Any
 * thread may call it, and they take turns.
 */
void proc_reader_read(struct proc_reader **reader, struct task_files *tasks, size_t count);

/* Reads one of the files that never wait, such as status. False if that fails. */
bool proc_read(pid_t pid, const char *file, struct buf *out);
