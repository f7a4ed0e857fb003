/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * What perf record --switch-events adds: a record as each task leaves a CPU or arrives on one. A
 * file of some tasks has no other sign of their arrivals. The records are not samples, so only the
 * scheduler's spans see them, as the events perf:switch_out and perf:switch_in.
 */
#pragma once

#include "base/hash_map.h"
#include "decode/catalog.h"
#include "source/coverage.h"

#define SWITCH_EVENT_SIZE (RECORD_HEADER_SIZE + 4)

enum switch_record {
	SWITCH_IN,
	SWITCH_OUT,
	SWITCH_OUT_PREEMPTED,
	SWITCH_EXIT, /* a task's own records stop there, so no switch follows */
};

/* All zeroes is none. It is immutable after perf_switches_settle(). */
struct perf_switches {
	bool is_cpu_wide;
	struct pid_set *tasks;	 /* those that have records, by perf's pids */
	struct hash_map aliases; /* the kernel's pids, if perf ran in a pid namespace */

	uint16_t in_id, out_id;
	uint16_t wake_ids[3]; /* 0 for one that the file lacks */
};

void perf_switches_deinit(struct perf_switches *switches);

int perf_switches_note_task(struct perf_switches *switches, int32_t pid);
/* A sample has shown that the task which perf calls @pid has another in the kernel. */
int perf_switches_note_alias(struct perf_switches *switches, int32_t pid, int32_t kernel_pid);

/* The kernel's pid of the task that perf calls @pid, or -1 if that is unknown. */
int32_t perf_switches_kernel_pid(const struct perf_switches *switches, int32_t pid);

/* Adds the two types, after every other. If the file is of some tasks, @coverage lists them. */
int perf_switches_settle(struct perf_switches *switches, struct catalog *catalog,
			 struct coverage *coverage, struct error *error);

/* Writes the event for a record of perf's task @pid. False if there is none to give. */
bool perf_switches_make_event(const struct perf_switches *switches, struct abi abi,
			      enum switch_record record, int32_t pid,
			      uint8_t event[SWITCH_EVENT_SIZE]);

static inline bool perf_switches_is_wake_up(const struct perf_switches *switches, uint16_t id)
{
	return id && (id == switches->wake_ids[0] || id == switches->wake_ids[1] ||
		      id == switches->wake_ids[2]);
}
