// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/sampling/counters.h"

#include <strings.h>

#include "source/perf/format.h"

const struct generic_counter generic_counters[] = {
	{ "cpu-clock", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK },
	{ "task-clock", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK },
	{ "page-faults", "faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS },
	{ "minor-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN },
	{ "major-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ },
	{ "context-switches", "cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES },
	{ "cpu-migrations", "migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS },
	{ "cycles", "cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ "instructions", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS },
	{ "cache-references", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES },
	{ "cache-misses", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES },
	{ "branches", "branch-instructions", PERF_TYPE_HARDWARE,
	  PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
	{ "branch-misses", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES },
	{ "bus-cycles", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", PERF_TYPE_HARDWARE,
	  PERF_COUNT_HW_STALLED_CYCLES_FRONTEND },
	{ "stalled-cycles-backend", "idle-cycles-backend", PERF_TYPE_HARDWARE,
	  PERF_COUNT_HW_STALLED_CYCLES_BACKEND },
	{ "ref-cycles", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES },
	{ 0 },
};

const struct generic_counter *generic_counter_named(const char *name)
{
	for (const struct generic_counter *counter = generic_counters; counter->name; counter++)
		if (!strcasecmp(name, counter->name) ||
		    (counter->alias && !strcasecmp(name, counter->alias)))
			return counter;
	return NULL;
}

static bool is_clock(const struct generic_counter *counter)
{
	return counter->type == PERF_TYPE_SOFTWARE && (counter->config == PERF_COUNT_SW_CPU_CLOCK ||
						       counter->config == PERF_COUNT_SW_TASK_CLOCK);
}

/* The kernel refuses a frequency above its present limit, but only throttles such a period. */
struct perf_event_attr sampling_attributes(struct sampling sampling)
{
	struct perf_event_attr attr = { .type = sampling.counter->type,
					.config = sampling.counter->config };

	if (is_clock(sampling.counter)) {
		attr.sample_period = SEC / sampling.rate;
		attr.exclude_idle = true;
	} else {
		attr.freq = true;
		attr.sample_freq = sampling.rate;
	}
	return attr;
}

int sampling_find_clock(const char *name, int32_t *clockid, struct error *error)
{
	*clockid = perf_clockid_of(trace_clock_parse(name));
	if (*clockid != PERF_NO_CLOCKID || !strcmp(name, "perf") || !strcmp(name, "global"))
		return 0;
	return fail(
		error, -EINVAL,
		"samples cannot be timed by the clock %.32s: leave out clock=, or write mono, mono_raw, boot, tai, perf or global",
		name);
}

struct perf_event_attr tracepoint_attributes(uint16_t id)
{
	return (struct perf_event_attr){ .type = PERF_TYPE_TRACEPOINT,
					 .config = id,
					 .sample_period = 1,
					 .sample_type = PERF_SAMPLE_RAW };
}
