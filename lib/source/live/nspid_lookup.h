/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Asks /proc for tasks' pids in their own namespaces. Any thread may call anything here. */
#pragma once

#include "task/store.h"

/* Both do nothing unless the store has STORE_READS_NSPIDS. The times are by the trace's clock. */
int nspid_look_up(struct task_store *store, int32_t pid, uint64_t now);

/*
 * Whether a task that had an event at @time is to be looked up. Unless its births and exits
 * @are_recorded, its pid may be another task's at any time.
 */
bool nspid_is_due(struct task_store *store, int32_t pid, uint64_t time, bool are_recorded);
