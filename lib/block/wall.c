// SPDX-License-Identifier: LGPL-2.1-or-later
#include "block/wall.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/parse.h"
#include "block/clock.h"
#include "decode/print/conversion.h"

void wall_clock_deinit(struct wall_clock *wall)
{
	array_deinit(&wall->steps);
}

/* How many steps are at or before that time. The caller has the lock. */
static size_t rank(const struct wall_clock *wall, uint32_t clock_epoch, uint64_t time)
{
	size_t low = 0, high = wall->steps.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct wall_step *step = &wall->steps.items[middle];

		if (step->clock_epoch != clock_epoch ? step->clock_epoch < clock_epoch :
						       step->time <= time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool is_later(struct wall_step a, struct wall_step b)
{
	return a.clock_epoch != b.clock_epoch ? a.clock_epoch > b.clock_epoch : a.time > b.time;
}

int wall_clock_add(struct wall_clock *wall, struct wall_step step)
{
	guard(&wall->lock);
	if (wall->steps.count && !is_later(step, *array_last(&wall->steps)))
		return 0;
	return array_add(&wall->steps, step) ? 0 : -ENOMEM;
}

void wall_clock_trim(struct wall_clock *wall, size_t limit)
{
	size_t dropped;

	guard(&wall->lock);
	if (wall->steps.count <= limit)
		return;
	dropped = wall->steps.count / 2;
	wall->steps.count -= dropped;
	memmove(wall->steps.items, wall->steps.items + dropped,
		wall->steps.count * sizeof(struct wall_step));
}

void wall_clock_cover(struct wall_clock *wall, struct wall_coverage coverage)
{
	guard(&wall->lock);
	wall->coverage = coverage;
}

/*
 * A saved trace, or an earlier clock, counts as wholly covered: nothing more can be learnt of it.
 */
static struct wall_coverage coverage_of(struct wall_clock *wall, uint32_t clock_epoch)
{
	guard(&wall->lock);
	if (wall->coverage.last && wall->coverage.clock_epoch == clock_epoch)
		return wall->coverage;
	return (struct wall_coverage){ clock_epoch, 0, UINT64_MAX };
}

void wall_clock_catch_up(struct wall_clock *wall, uint32_t clock_epoch, uint64_t time)
{
	if (time > coverage_of(wall, clock_epoch).last)
		wall->compare(wall->context);
}

void wall_clock_vouch(struct wall_clock *wall, uint32_t clock_epoch, uint64_t time)
{
	uint64_t first = coverage_of(wall, clock_epoch).first;
	char text[TIME_TEXT_SIZE];

	wall_clock_catch_up(wall, clock_epoch, time);
	if (time < first)
		error_log_add(
			wall->log,
			"the clocks were first compared at %s: an earlier time of day is off by any slew, step or suspend in between",
			trace_clock_print((struct trace_clock){ .in_nanoseconds = true }, first,
					  text));
}

bool wall_clock_is_empty(struct wall_clock *wall)
{
	guard(&wall->lock);
	return !wall->steps.count;
}

static bool is_of_epoch(const struct wall_clock *wall, size_t index, uint32_t clock_epoch)
{
	return index < wall->steps.count && wall->steps.items[index].clock_epoch == clock_epoch;
}

bool wall_clock_find(struct wall_clock *wall, uint32_t clock_epoch, uint64_t time,
		     struct wall_span *ret)
{
	const struct wall_step *step;
	size_t index;

	guard(&wall->lock);
	index = rank(wall, clock_epoch, time);
	index -= is_of_epoch(wall, index - 1, clock_epoch);
	if (!is_of_epoch(wall, index, clock_epoch))
		return false;
	step = &wall->steps.items[index];
	*ret = (struct wall_span){ *step,
				   is_of_epoch(wall, index - 1, clock_epoch) ? step->time : 0,
				   is_of_epoch(wall, index + 1, clock_epoch) ? step[1].time - 1 :
									       UINT64_MAX };
	return true;
}

bool wall_clock_next(struct wall_clock *wall, struct wall_step *step)
{
	size_t index;

	guard(&wall->lock);
	index = rank(wall, step->clock_epoch, step->time);
	if (index < wall->steps.count)
		*step = wall->steps.items[index];
	return index < wall->steps.count;
}

/*
 * The first trace time for which @step gives @wall_time or more; 0 if that is before the clock
 * began.
 */
static uint64_t invert(const struct wall_step *step, uint64_t wall_time)
{
	int64_t time = (int64_t)(wall_time - step->offset);
	uint64_t speed = SEC + step->rate, ahead = time - step->time, since;
	struct wall_step slope = { .rate = step->rate };

	if (!step->rate || time <= 0 || (uint64_t)time <= step->time)
		return MAX(time, 0);
	/* Rounding leaves this within two nanoseconds. */
	since = ahead / speed * SEC + ahead % speed * SEC / speed;
	since -= MIN(since, 2);
	while (wall_step_apply(&slope, since) < ahead)
		since++;
	return step->time + since;
}

/* A slew soon ends, so its rate is not applied to a time that is yet to come. */
static uint64_t trace_time(struct wall_clock *wall, const struct wall_step *step,
			   uint64_t wall_time)
{
	uint64_t time = invert(step, wall_time), now = coverage_of(wall, step->clock_epoch).last;

	return time > now && step->rate ? now + (wall_time - wall_step_apply(step, now)) : time;
}

uint64_t wall_clock_since(struct wall_clock *wall, uint32_t clock_epoch, uint64_t since)
{
	struct wall_span span;

	for (uint64_t time = 0; wall_clock_find(wall, clock_epoch, time, &span);
	     time = span.last + 1) {
		uint64_t found = trace_time(wall, &span.step, since);

		if (found <= span.last)
			return MAX(found, span.first);
	}
	return UINT64_MAX;
}

uint64_t wall_clock_until(struct wall_clock *wall, uint32_t clock_epoch, uint64_t until)
{
	struct wall_span span;

	for (uint64_t time = UINT64_MAX; wall_clock_find(wall, clock_epoch, time, &span);
	     time = span.first - 1) {
		uint64_t found = MAX(trace_time(wall, &span.step, until + 1), 1) - 1;

		if (found >= span.first)
			return MIN(found, span.last);
	}
	return 0;
}

void wall_step_print(struct wall_step step, const char *prefix, struct buf *out)
{
	buf_printf(out, "%s%" PRIu32 " %" PRIu64 " %" PRIu64, prefix, step.clock_epoch, step.time,
		   step.offset);
	if (step.rate)
		buf_printf(out, " %+" PRId32, step.rate);
	buf_add_char(out, '\n');
}

static bool parse_rate(const char *at, const char *end, int32_t *ret)
{
	const char *digits = skip_prefix(at, " +") ?: skip_prefix(at, " -");
	uint64_t size;

	*ret = 0;
	if (!digits)
		return at == end;
	if (!parse_digits(&digits, 10, &size) || size > WALL_MAX_RATE)
		return false;
	*ret = at[1] == '-' ? -(int32_t)size : (int32_t)size;
	return digits == end;
}

int wall_clock_parse(struct wall_clock *wall, const char *text, const char *prefix)
{
	int err = 0;

	for (const char *end; !err && (end = strchr(text, '\n')); text = end + 1) {
		const char *at = skip_prefix(text, prefix);
		uint64_t epoch, time, offset;
		int32_t rate;

		if (at && parse_digits(&at, 10, &epoch) && *at++ == ' ' &&
		    parse_digits(&at, 10, &time) && *at++ == ' ' &&
		    parse_digits(&at, 10, &offset) && parse_rate(at, end, &rate))
			err = wall_clock_add(wall, (struct wall_step){ epoch, time, offset, rate });
	}
	return err;
}

/*
 * Finds the step for @time. The span ends where the coverage does, so that a later time calls this
 * again.
 */
static bool learn_span(struct wall_printer *printer, uint32_t clock_epoch, uint64_t time)
{
	struct wall_span *span = &printer->span;
	struct wall_coverage coverage;

	wall_clock_vouch(printer->wall, clock_epoch, time);
	coverage = coverage_of(printer->wall, clock_epoch);
	if (!wall_clock_find(printer->wall, clock_epoch, time, span))
		return false;
	if (time >= coverage.first)
		span->first = MAX(span->first, coverage.first);
	/* If the clocks can no longer be compared, asking again for each event would be slow. */
	span->last = MIN(span->last, time > coverage.last ? time + MSEC : coverage.last);
	return true;
}

static void learn_second(struct wall_printer *printer, uint64_t second)
{
	struct tm local = { 0 };
	unsigned int minutes;

	localtime_r(&(time_t){ (time_t)second }, &local);
	strftime(printer->date, sizeof(printer->date), "%Y-%m-%dT%H:%M:%S.", &local);
	minutes = labs(local.tm_gmtoff) / 60;
	snprintf(printer->zone, sizeof(printer->zone), "%c%02u:%02u",
		 local.tm_gmtoff < 0 ? '-' : '+', minutes / 60 % 100, minutes % 60);
	printer->second = second;
}

bool wall_convert(struct wall_printer *printer, uint32_t clock_epoch, uint64_t *time)
{
	const struct wall_span *span = &printer->span;

	if (!printer->has_span || span->step.clock_epoch != clock_epoch || *time < span->first ||
	    *time > span->last)
		printer->has_span = learn_span(printer, clock_epoch, *time);
	if (printer->has_span)
		*time = wall_step_apply(&span->step, *time);
	return printer->has_span;
}

char *wall_put(struct wall_printer *printer, char *to, uint32_t clock_epoch, uint64_t time,
	       unsigned int decimals)
{
	if (!wall_convert(printer, clock_epoch, &time))
		return NULL;
	time += decimals == 6 ? USEC / 2 : 0;
	if (!*printer->date || printer->second != time / SEC)
		learn_second(printer, time / SEC);
	to = stpcpy(to, printer->date);
	to = decimals == 6 ? put_six_digits(to, time % SEC / USEC) :
			     put_nine_digits(to, time % SEC);
	return stpcpy(to, printer->zone);
}
