/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Learns the root namespace's pids from inside another, for base/pid_namespace.h. No system call
 * gives them. But a wait for any pid, of a child or not, fires sched_process_wait with the root's,
 * and the task notices nothing. So a thread makes such waits, and an instance records its own
 * alone.
 */
#pragma once

#include "control/trace.h"

struct root_pids;

/* From now on, pids are translated. The rule of trace.h holds for this call and the next. */
int root_pids_start(const struct guard *guard, struct root_pids **ret, struct error *error);
/* Accepts NULL. */
void root_pids_stop(struct root_pids *pids);
