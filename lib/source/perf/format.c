// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/perf/format.h"

static const char *const clock_names[] = {
	[CLOCK_REALTIME] = "realtime",
	[CLOCK_MONOTONIC] = "mono",
	[CLOCK_MONOTONIC_RAW] = "mono_raw",
	[CLOCK_BOOTTIME] = "boot",
	[CLOCK_TAI] = "tai",
};

struct trace_clock perf_clock_of(int32_t clockid)
{
	const char *name =
		(uint32_t)clockid < ARRAY_SIZE(clock_names) ? clock_names[clockid] : NULL;

	return trace_clock_parse(name ?: "perf");
}

int32_t perf_clockid_of(struct trace_clock clock)
{
	for (size_t id = 0; id < ARRAY_SIZE(clock_names); id++)
		if (clock_names[id] && !strcmp(clock_names[id], clock.name))
			return (int32_t)id;
	return PERF_NO_CLOCKID;
}
