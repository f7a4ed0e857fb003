// SPDX-License-Identifier: LGPL-2.1-or-later
/* What perf calls the events of a file. */
#pragma once

#include "source/perf/events.h"

/* Those that the file states, by the number of the event. All zeroes is none. */
struct perf_names {
	ARRAY_OF(char *);
};

void perf_names_deinit(struct perf_names *names);

int perf_names_set(struct perf_names *names, uint32_t event, const char *name);

/* Whether the event has a name that is the same on every machine, as cycles is. */
bool perf_event_is_generic(const struct perf_event *event);

/* The type and config that @name stands for, whatever its modifiers. If none does, it is raw. */
struct perf_event perf_event_named(const char *name);

/* The name of event number @index. Its slashes are colons, since it is to be part of paths. */
void perf_names_get(const struct perf_names *names, const struct perf_events *events, size_t index,
		    char name[PERF_NAME_SIZE]);
