/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The events of the whole machine that change a task's cgroup, through perf_event_open. A trace's
 * own ring would not do: its lists of pids hide a move that an outsider makes, its gaps hide any,
 * and none of its events has the cgroup of a task born by CLONE_INTO_CGROUP. Not thread-safe.
 */
#pragma once

#include "cgroup/tracker.h"
#include "source/sampling/perf_ring.h"
#include "source/source.h"

/* All zeroes is closed. The times are those of monotonic_now(). */
struct cgroup_events {
	const struct event_type *types[CGROUP_EVENT_COUNT];
	struct cpu_set cpus;
	ARRAY(struct perf_ring) rings;
	uint8_t *scratch;
	bool has_other_ids; /* perf's cgroups are those of a v1 hierarchy */
	bool has_told_ids;  /* until a controller is enabled, perf has every task in the root */

	ARRAY(struct cgroup_event) queue; /* those that have been read, oldest first */
	uint64_t whole_until;		  /* some may have been lost after this */
};

/* Even if it fails, close it. */
int cgroup_events_open(struct cgroup_events *events, struct source *source, struct error *error);
void cgroup_events_close(struct cgroup_events *events);

/* Whether a CPU has come online or gone offline, so that it must be opened again. */
bool cgroup_events_are_outdated(const struct cgroup_events *events);

/* Queues all that the kernel has written. Returns how many of the queue are up to @time. */
size_t cgroup_events_read(struct cgroup_events *events, uint64_t time);

/* Takes the first @count out of the queue. */
void cgroup_events_drop(struct cgroup_events *events, size_t count);
