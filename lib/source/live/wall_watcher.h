// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Keeps each instance's wall clock true. A thread reads the instance's clock beside the system's
 * every second, and at once when the system's is set or the machine resumes. Thread-safe.
 */
#pragma once

#include <sys/queue.h>

#include "source/live/settings.h"

struct wall_watcher;

/* The instance owns it. */
struct wall_watch {
	LIST_ENTRY(wall_watch) link;
	struct wall_watcher *watcher; /* NULL if it is not being watched */
	struct instance *instance;
	struct settings_tracker *tracker;
};

int wall_watcher_start(struct wall_watcher **ret);
/* After every watch has ended. Accepts NULL. */
void wall_watcher_stop(struct wall_watcher *watcher);

void wall_watch_begin(struct wall_watch *watch, struct wall_watcher *watcher,
		      struct instance *instance, struct settings_tracker *tracker);

/* These two do nothing for a watch that has not begun. */
void wall_watch_sample(const struct wall_watch *watch);
void wall_watch_end(struct wall_watch *watch);
