/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Events and tracefs have the pids of the root pid namespace, and so does the rest of the library.
 * System calls, /proc, perf and FUSE have the local ones: those of our own namespace. This
 * translates between the two. In the root namespace, or with no translator, it changes nothing.
 * Any thread may call anything here.
 */
#pragma once

#include <sys/types.h>

#include "base/pids.h"

/* Only there can we see every task of the machine. */
bool in_root_pid_namespace(void);

/* Whether the pids that this module takes and gives as the root's really are. */
bool root_pids_are_known(void);

/* Each gives 0 if there is no such task in our namespace now. */
pid_t pid_to_root(pid_t local);
pid_t pid_to_local(pid_t root);

/* Translates the items from @first on, and takes out those of tasks that have gone. */
void pids_to_root(struct pid_list *list, size_t first);

/* Adds the tasks that @path under proc_directory() lists: "." or "LOCAL/task". */
int pids_list(const char *path, struct pid_list *list);

/* pid_to_local() can miss a task that is new. After this, it misses none that exists now. */
void pids_rescan(void);

/* A /proc that has the local pids. After `unshare -p` alone, that is a mount of our own. */
const char *proc_directory(void);
/* False if there is none such. proc_directory() then has no task. */
bool proc_has_local_pids(void);

#define MAX_PIDS_AT_ONCE 64

struct pid_translator {
	/* Replaces each local pid by the root's, or by 0. It gets one call at a time. */
	void (*translate)(struct pid_translator *translator, int32_t *pids, size_t count);
	struct pid_translator *next;
};

/* Each source may have one, and any of them will do. */
int pid_translator_add(struct pid_translator *translator);
void pid_translator_remove(struct pid_translator *translator);

/* Pairs of pids, with 0 for the unknown. Only the pages that are used take memory. */
struct pid_map {
	int32_t roots[PID_LIMIT];  /* by local pid */
	int32_t locals[PID_LIMIT]; /* by root pid */
};

static inline bool pid_is_valid(int32_t pid)
{
	return pid > 0 && pid < PID_LIMIT;
}

/* Ends any pair that either pid was in. @local is valid, and @root is valid or 0. */
void pid_map_put(struct pid_map *map, int32_t local, int32_t root);
