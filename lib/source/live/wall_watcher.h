// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Keeps each instance's wall clock true. A thread reads the instance's clock beside the system's
 * every second, and at once when the system's is set or the machine resumes. So does whoever needs
 * the time of day of a later event. Thread-safe.
 */
#pragma once

#include <sys/queue.h>

#include "source/live/settings.h"

struct wall_watcher;

/* The trace's clock, read between two readings of the system's. */
struct wall_reading {
	uint64_t time;
	uint64_t wall_time;
	uint64_t doubt;
	uint64_t raw_time;  /* by CLOCK_MONOTONIC_RAW, which is never slewed */
	uint64_t boot_time; /* the system's clock minus CLOCK_MONOTONIC: only a step moves it */
};

/* The instance owns it. */
struct wall_watch {
	LIST_ENTRY(wall_watch) link;
	struct wall_watcher *watcher; /* NULL if it is not being watched */
	struct instance *instance;
	struct settings_tracker *tracker;

	pthread_mutex_t lock; /* for the rest */
	struct wall_coverage coverage;
	struct wall_step step;	    /* the last */
	struct wall_reading latest; /* the reading at the end of @coverage */
	struct wall_reading origin; /* the first since the system's clock was set */
};

int wall_watcher_start(struct wall_watcher **ret);
/* After every watch has ended. Accepts NULL. */
void wall_watcher_stop(struct wall_watcher *watcher);

void wall_watch_begin(struct wall_watch *watch, struct wall_watcher *watcher,
		      struct instance *instance, struct settings_tracker *tracker);

/* These two do nothing for a watch that has not begun. */
void wall_watch_sample(struct wall_watch *watch);
void wall_watch_end(struct wall_watch *watch);
