/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The events that an instance's kprobes have missed. A probe misses a call that comes while another
 * probe is being handled, and a kretprobe one that finds no free slot. The kernel only counts them,
 * for all CPUs and tasks together, in kprobe_profile. Any thread may call anything here.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/array.h"
#include "base/buf.h"

struct counted_probe {
	const char *definition; /* its line of kprobe_events */
	uint64_t missed;
	bool is_enabled;
};

/* Every kprobe of the kernel, at one moment. */
struct probe_counts {
	ARRAY_OF(struct counted_probe);
	struct buf definitions;
	uint64_t hash; /* of the counts */
};

struct misses {
	int tracefs; /* these two are borrowed */
	int dir;
	atomic_bool has_probes;
	_Atomic uint64_t listed_at;
	_Atomic uint64_t readings;
	/* How often a task's cgroup has been unknown. Each CPU tells of that as uncounted misses.
	 */
	_Atomic uint64_t lapses;

	pthread_mutex_t lock;
	struct probe_counts counts;
	uint64_t time; /* the trace clock before the last reading, or UINT64_MAX */
};

/* Misses that are new, and the trace clock's reading before the first of them. */
struct new_misses {
	uint64_t count;
	uint64_t since; /* UINT64_MAX if it is unknown */
};

void misses_init(struct misses *misses, int tracefs, int dir);
void misses_deinit(struct misses *misses);

/* Has the next reading find out again which probes are enabled. */
void misses_expire(struct misses *misses);

/*
 * Gives each miss once, to whoever asks first. @now is the trace clock. What cannot be read now is
 * given by a later call. An instance with no kprobe costs one look a second.
 */
struct new_misses misses_take(struct misses *misses, uint64_t now);
