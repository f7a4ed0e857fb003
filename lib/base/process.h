/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Other processes, as /proc shows them. Every pid here is the root namespace's. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/pid_namespace.h"

#define PROCESS_NAME_SIZE 16

/* The pid of every kernel thread's parent. */
#define KTHREADD 2

#define PROC_PATH_SIZE 128

/* Writes the path of one of a task's files in /proc, and returns it. */
__attribute__((format(printf, 3, 4))) const char *proc_path(char path[PROC_PATH_SIZE], pid_t pid,
							    const char *format, ...);

/* It is far quicker than a failed open in /proc. A zombie exists. */
bool process_exists(pid_t pid);

/* Whether it is in a pid namespace within ours, as in a container. */
bool process_has_other_pids(pid_t pid);

/* Its pid in its own namespace, or 0 if that cannot be read. */
pid_t process_own_pid(pid_t pid);

/* False after unshare or setns has chosen another pid namespace for them, or if that is unknown. */
bool process_shares_namespace_with_children(pid_t pid);

/* A zombie does not count as alive. */
bool process_is_alive(pid_t pid);

/* Whether the task has called exec since it was born, and has not begun to exit. */
bool process_runs_own_program(pid_t pid);

/* The kernel's own comm. Leaves @name alone, and returns false, if there is no such task. */
bool process_name(pid_t pid, char name[PROCESS_NAME_SIZE]);

/* The process that task @pid is a thread of, or 0 if there is no such task. @guess may be 0. */
pid_t process_of_thread(pid_t pid, pid_t guess);

/* 0 if it has none in our pid namespace, and a negative errno if it cannot be read. */
pid_t process_parent(pid_t pid);

int process_list_all(struct pid_list *list);

/* Adds the threads of the process that task @pid is in. -ESRCH if there is no such task. */
int process_list_threads(pid_t pid, struct pid_list *list);

/*
 * Adds the processes that handle what @pid writes to @fd: the rest of its pipeline and, if
 * @with_terminal, the other side of the terminal at its end.
 */
int process_list_downstream(pid_t pid, int fd, bool with_terminal, struct pid_list *list);

/* Whether a signal such as SIGINT is pending for it. True if that cannot be told. */
bool process_is_told_to_end(pid_t pid);

struct inode_list {
	ARRAY_OF(uint64_t);
};

/*
 * Appends the inode number of the working directory of each process that we may
 * look at. Their filesystems are not asked for anything.
 */
int process_list_directories(struct inode_list *inodes);
