// SPDX-License-Identifier: LGPL-2.1-or-later
/* The value of since= or until=, and what it means for a trace. */
#pragma once

#include "base/error.h"
#include "block/clock.h"
#include "block/wall.h"

enum time_kind {
	TIME_OF_TRACE, /* seconds, or the ticks of a clock that counts no seconds */
	TIME_NOW,
	TIME_FROM_FIRST, /* seconds after the first event */
	TIME_WALL,	 /* seconds since 1970 */
	TIME_OF_DAY,	 /* seconds since a midnight */
};

struct written_time {
	enum time_kind kind;
	uint64_t whole;
	uint32_t nanoseconds;
	unsigned int decimals;
	bool has_zone; /* for TIME_OF_DAY, which is else in our own */
	int32_t zone;  /* seconds east of Greenwich */
};

/* What times are measured against. */
struct time_frame {
	struct trace_clock clock;
	uint32_t clock_epoch;
	struct wall_clock *wall;
	uint64_t now;
	uint64_t first; /* the first event's time, or 0 if that has not been sought */
	bool is_exact;	/* a time stands for itself alone, and not for all that text rounds to it */
};

int written_time_parse(const char *text, struct written_time *ret, struct error *error);

/* Narrows *@bound, which is the lower one unless @is_until. */
int written_time_apply(const struct written_time *time, const struct time_frame *frame,
		       bool is_until, uint64_t *bound, struct error *error);

/* -EINVAL, with what to do about it, unless the trace has times of day. */
int time_frame_check_wall(const struct time_frame *frame, struct error *error);
