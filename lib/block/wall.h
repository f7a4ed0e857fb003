// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The time of day of a trace's events. The trace's clock drifts from the system's, which can also
 * be set, so the difference is kept as steps. They are only ever added later than the last, so a
 * time that has been told stays as it was. Any thread may call anything here.
 */
#pragma once

#include "base/array.h"
#include "base/buf.h"

/* In the header_event of an export, it starts each line of a step. */
#define EXPORTED_WALL_PREFIX "# wall "

/* From @time on, the time since 1970 is the trace's plus @offset. The first also holds before. */
struct wall_step {
	uint32_t clock_epoch;
	uint64_t time;
	uint64_t offset;
};

/* All zeroes is one that knows nothing. */
struct wall_clock {
	pthread_mutex_t lock;
	ARRAY(struct wall_step) steps; /* in order */
};

/* A step, and the times that it holds for, inclusive. */
struct wall_span {
	struct wall_step step;
	uint64_t first;
	uint64_t last;
};

void wall_clock_deinit(struct wall_clock *wall);

/* One that is not later than the last is ignored. */
int wall_clock_add(struct wall_clock *wall, struct wall_step step);
/* Forgets the older half of its steps, if there are over @limit. */
void wall_clock_trim(struct wall_clock *wall, size_t limit);

bool wall_clock_is_empty(struct wall_clock *wall);
/* False if it knows nothing of @clock_epoch. */
bool wall_clock_find(struct wall_clock *wall, uint32_t clock_epoch, uint64_t time,
		     struct wall_span *ret);
/* Replaces @step with the one after it, if there is one. */
bool wall_clock_next(struct wall_clock *wall, struct wall_step *step);

/*
 * The first time of the trace that is at or after @since, and the last that is at or before
 * @until. They are not each other's inverse: a clock that is set back passes some times twice.
 */
uint64_t wall_clock_since(struct wall_clock *wall, uint32_t clock_epoch, uint64_t since);
uint64_t wall_clock_until(struct wall_clock *wall, uint32_t clock_epoch, uint64_t until);

/* A step's line is a prefix, and then its three numbers. Other lines are skipped. */
void wall_step_print(struct wall_step step, const char *prefix, struct buf *out);
int wall_clock_parse(struct wall_clock *wall, const char *text, const char *prefix);

#define WALL_TEXT_SIZE 48

/* Prints many times quickly. It is for one thread, and starts zeroed but for @wall. */
struct wall_printer {
	struct wall_clock *wall;
	bool has_span;
	struct wall_span span;
	uint64_t second;
	char date[24];
	char zone[8];
};

/* Writes ISO 8601, in our time zone, with 6 or 9 @decimals, and returns its end; NULL if unknown.
 */
char *wall_put(struct wall_printer *printer, char *to, uint32_t clock_epoch, uint64_t time,
	       unsigned int decimals);
