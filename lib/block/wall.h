// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The time of day of a trace's events. The trace's clock drifts from the system's, which can also
 * be slewed and set, so the difference is kept as steps, each with a slope. A step is only added
 * after the latest time that has been converted, so an answer never changes. Any thread may call
 * anything here.
 */
#pragma once

#include "base/array.h"
#include "base/buf.h"
#include "base/error_log.h"

/* In the header_event of an export, it starts each line of a step. */
#define EXPORTED_WALL_PREFIX "# wall "

/* Well over what the kernel allows a slew. */
#define WALL_MAX_RATE 400000000

/*
 * At @time, the time since 1970 is the trace's plus @offset. From then on it gains @rate
 * nanoseconds in each of the trace's seconds. The first step's offset also holds before it.
 */
struct wall_step {
	uint32_t clock_epoch;
	uint64_t time;
	uint64_t offset;
	int32_t rate;
};

/* The times over which the running kernel's clocks have been compared, inclusive. */
struct wall_coverage {
	uint32_t clock_epoch;
	uint64_t first;
	uint64_t last;
};

/* All zeroes is a clock with no steps, which can convert no time. */
struct wall_clock {
	pthread_mutex_t lock;
	ARRAY(struct wall_step) steps; /* in order */

	/* Only the running kernel's clock has these. */
	struct wall_coverage coverage;
	void (*compare)(void *context); /* extends @coverage to the present */
	void *context;
	struct error_log *log;
};

/* A step, and the times that it holds for, inclusive. */
struct wall_span {
	struct wall_step step;
	uint64_t first;
	uint64_t last;
};

/* The nanoseconds since 1970 that @step gives for @time. */
static inline uint64_t wall_step_apply(const struct wall_step *step, uint64_t time)
{
	uint64_t since = time - step->time;

	if (!step->rate || time <= step->time)
		return time + step->offset;
	return time + step->offset + (int64_t)(since / SEC) * step->rate +
	       (int64_t)(since % SEC) * step->rate / (int64_t)SEC;
}

void wall_clock_deinit(struct wall_clock *wall);

/* A step that is not later than the last is ignored. */
int wall_clock_add(struct wall_clock *wall, struct wall_step step);
/* Forgets the older half of its steps, if there are over @limit. */
void wall_clock_trim(struct wall_clock *wall, size_t limit);

void wall_clock_cover(struct wall_clock *wall, struct wall_coverage coverage);
/* Makes the steps final up to @time, which has passed. It can take a few milliseconds. */
void wall_clock_catch_up(struct wall_clock *wall, uint32_t clock_epoch, uint64_t time);
/*
 * As wall_clock_catch_up(), for a time that an answer depends on. It logs a time from before the
 * coverage.
 */
void wall_clock_vouch(struct wall_clock *wall, uint32_t clock_epoch, uint64_t time);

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

/* A step's line is a prefix, and then its numbers, without a rate of 0. Other lines are skipped. */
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

/* Turns *@time into the nanoseconds since 1970. False, with no change, if those are unknown. */
bool wall_convert(struct wall_printer *printer, uint32_t clock_epoch, uint64_t *time);

/*
 * Writes ISO 8601, in our time zone, with 6 or 9 @decimals, and returns its end; NULL if unknown.
 */
char *wall_put(struct wall_printer *printer, char *to, uint32_t clock_epoch, uint64_t time,
	       unsigned int decimals);
