/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Asks /proc what the traced processes are running: their arguments, and their ABIs. Thread-safe.
 *
 * Those files can block, so the drain only asks for a process, and a reader does the reading. They
 * show whatever has the pid at that moment, so a reading is held back until the trace has been
 * drained past it, and is dropped if an exec or an exit may have come in between.
 */
#pragma once

#include "source/source.h"

struct program_reading;

/* All zeroes, but for the locks, has nothing to do. */
struct program_lookup {
	pthread_mutex_t asked_lock;
	struct pid_list asked;

	/* It is held while /proc is read, and comes before any CPU's lock. */
	pthread_mutex_t lock;
	ARRAY(struct program_reading) readings;
	size_t readings_size;
};

void program_lookup_init(struct program_lookup *lookup);
void program_lookup_deinit(struct program_lookup *lookup);

/* Whether the instance's setup asks for any of this. */
static inline bool program_lookup_is_wanted(const struct instance *instance)
{
	const struct scope *scope = instance->scope;

	return scope && scope->has_task_events && (scope->reads_cmdlines || scope->reads_abis);
}

/* It never blocks. The process's execs and exit must be recorded. */
void program_lookup_ask(struct program_lookup *lookup, int32_t tgid);

/* What a lookup needs of the rings. */
struct program_clock {
	/* The trace's clock, or 0. */
	uint64_t (*now)(void *context);
	/* Optional: feeds the store with every CPU's events up to @time. */
	int (*drain_until)(void *context, uint64_t time);
	void *context;
};

/* Reads what has been asked for. If it can drain, it then gives the store all that holds good. */
int program_lookup_run(struct program_lookup *lookup, struct instance *instance,
		       const struct program_clock *clock);

/* By the text of /proc/PID/stat on a 64-bit kernel; 0 if that does not show it. */
enum task_abi abi_from_stat(const char *stat);
