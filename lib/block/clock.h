/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Trace clocks, and times as people write them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct trace_clock {
	char name[23];
	bool in_nanoseconds;
};

#define TIME_TEXT_SIZE 32

/* From a name, or from the trace_clock file, which brackets the current one. Empty means local. */
struct trace_clock trace_clock_parse(const char *text);

/* Whether it stands still for so long that whole sub-buffers get the same time. */
bool trace_clock_is_coarse(struct trace_clock clock);

/* Whether it is known how long its ticks are. If so, the next two say. */
bool trace_clock_has_rate(struct trace_clock clock);
uint64_t trace_clock_scale_ticks(const struct trace_clock *clock, uint64_t ticks);

static inline uint64_t trace_clock_nanoseconds(const struct trace_clock *clock, uint64_t time)
{
	return clock->in_nanoseconds ? time : trace_clock_scale_ticks(clock, time);
}

/* Every digit: "342.018454120", or a plain count. Returns @text. */
char *trace_clock_print(struct trace_clock clock, uint64_t time, char text[TIME_TEXT_SIZE]);
