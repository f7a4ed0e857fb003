/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the files of the state machine share. */
#pragma once

#include "stage/states/machine.h"

/* tasks.c */

/* Gives @task that pid. If that fails, it frees the task. */
bool sched_tasks_insert(struct machine *machine, struct sched_task *task, int32_t pid);
/* Takes its pid from it, and leaves the task to the caller. */
void sched_tasks_detach(struct machine *machine, struct sched_task *task);
void sched_tasks_remove(struct machine *machine, struct sched_task *task);
void sched_tasks_mark_used(struct machine *machine, int32_t pid);
void sched_tasks_take_off_cpu(struct machine *machine, const struct sched_task *task);

/* For the machine's @known. The first is for a task that is not there. */
void sched_tasks_list_as_known(struct machine *machine, struct sched_task *task);
void sched_tasks_unlist(struct machine *machine, struct sched_task *task);

/* pid_filter.c */

/* Whether the trace seems to leave out some of the task's switches by design. */
bool pid_filter_doubts(const struct machine *machine, const struct sched_task *task);

/* A switch from @prev, or one to @next, is missing. Either may be NULL. */
void pid_filter_weigh_miss(struct machine *machine, struct sched_task *prev,
			   struct sched_task *next);

/* Whether it keeps a CPU's first run back, to give it once a filter would have shown. */
bool pid_filter_holds_run(struct machine *machine, const struct stretch *stretch);
void pid_filter_release_runs(struct machine *machine);
