/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What sample= asks for: one of perf's generic counters, and how often to sample it. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"
#include "block/clock.h"

/* The kernel's timer goes no faster. */
#define SAMPLING_MAX_RATE 100000

/* The trace clock of a trace that samples, unless it names another. */
#define SAMPLING_CLOCK "mono"

struct generic_counter {
	const char *name;
	const char *alias; /* or NULL */
	uint32_t type;
	uint64_t config;
};

/* The first is the default, and the last has no name. */
extern const struct generic_counter generic_counters[];

/* By its name or alias, in either case. NULL if there is none. */
const struct generic_counter *generic_counter_named(const char *name);

/* All zeroes is none. */
struct sampling {
	const struct generic_counter *counter;
	uint32_t rate; /* samples in each second of a CPU's time */
};

static inline bool sampling_is_same(struct sampling a, struct sampling b)
{
	return a.counter == b.counter && a.rate == b.rate;
}

struct perf_event_attr sampling_attributes(struct sampling sampling);

/* Gives perf's clock that agrees with the trace clock @name, or says that it has none. */
int sampling_find_clock(const char *name, int32_t *clockid, struct error *error);

/* The attributes of a counter that samples every hit of a tracepoint. */
struct perf_event_attr tracepoint_attributes(uint16_t id);
