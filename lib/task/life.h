/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which task has a pid at some time, from that pid's births, execs and exits. */
#pragma once

#include "task/question.h"

/* A task's time under one pid. Any fact may be NULL. */
struct life {
	int32_t pid;
	const struct track *track;
	struct time_range times;
	uint64_t events_until;	/* what an event shows before this is of the task */
	uint64_t lookups_until; /* the kernel's lists keep a name until the pid is used again */
	const struct fact *birth;
	const struct fact *takeover; /* the exec by which it has its leader's pid */
	const struct fact *exec;     /* the last before the question's time */
	const struct fact *next_exec;
	const struct fact *exit;
	const struct fact *move; /* it ends by taking its leader's pid */
};

struct life life_find(struct question *question, int32_t pid);

/* A process outlives its leader, whose pid another thread may take. */
struct life life_find_process(struct question *question, int32_t tgid, bool has_other_thread);

/* Whether it is only what follows another task's end. */
static inline bool life_is_vacancy(const struct life *life)
{
	return life->times.since && !life->birth && !life->takeover && !life->exec;
}

struct task_life life_summarise(struct question *question, int32_t pid);
