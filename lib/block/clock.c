// SPDX-License-Identifier: LGPL-2.1-or-later
#include "block/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"

struct trace_clock trace_clock_parse(const char *text)
{
	static const char *const counting[] = { "counter", "uptime", "x86-tsc", "ppc-tb",
						"s390-tod" };
	struct trace_clock clock = { "local", true };
	const char *bracket = strchr(text, '[');
	size_t len;

	text = bracket ? bracket + 1 : text;
	len = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_-");
	if (len && len < sizeof(clock.name)) {
		memset(clock.name, 0, sizeof(clock.name));
		memcpy(clock.name, text, len);
	}
	for (size_t i = 0; i < ARRAY_SIZE(counting); i++)
		clock.in_nanoseconds &= strcmp(clock.name, counting[i]) != 0;
	return clock;
}

bool trace_clock_is_coarse(struct trace_clock clock)
{
	return !strcmp(clock.name, "uptime");
}

bool trace_clock_has_rate(struct trace_clock clock)
{
	return clock.in_nanoseconds || trace_clock_scale_ticks(&clock, SEC);
}

uint64_t trace_clock_scale_ticks(const struct trace_clock *clock, uint64_t ticks)
{
	/* It counts in USER_HZ, whatever the kernel's HZ. */
	if (!strcmp(clock->name, "uptime"))
		return ticks * 10 * MSEC;
	/* Bit 12 is a microsecond. */
	if (!strcmp(clock->name, "s390-tod"))
		return (ticks >> 12) * USEC + ((ticks & 0xfff) * USEC >> 12);
	return 0;
}

char *trace_clock_print(struct trace_clock clock, uint64_t time, char text[TIME_TEXT_SIZE])
{
	if (clock.in_nanoseconds)
		snprintf(text, TIME_TEXT_SIZE, "%" PRIu64 ".%09" PRIu64, time / SEC, time % SEC);
	else
		snprintf(text, TIME_TEXT_SIZE, "%" PRIu64, time);
	return text;
}
