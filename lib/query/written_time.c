// SPDX-License-Identifier: LGPL-2.1-or-later
#include "query/written_time.h"

#include <ctype.h>
#include <strings.h>

#include "base/parse.h"
#include "base/quantity.h"

#define TEXT_DECIMALS 6
#define EXACT_DECIMALS 9
#define MAX_SECONDS (INT64_MAX / SEC - 1)

static bool accept(const char **text, const char *characters)
{
	bool is_next = **text && strchr(characters, **text);

	*text += is_next;
	return is_next;
}

/* A comma is how date(1), and many a log, writes the point in a time of day. */
static bool parse_fraction(const char **text, const char *points, struct written_time *ret)
{
	const char *start = *text + 1;
	uint64_t value;

	if (!accept(text, points))
		return true;
	if (!parse_digits(text, 10, &value) || *text - start > EXACT_DECIMALS)
		return false;
	ret->decimals = *text - start;
	for (unsigned int i = ret->decimals; i < EXACT_DECIMALS; i++)
		value *= 10;
	ret->nanoseconds = value;
	return true;
}

/* A time that is pasted from our text, or from dmesg, may have a colon or a bracket with it. */
static bool parse_seconds(const char *text, struct written_time *ret)
{
	return parse_digits(&text, 10, &ret->whole) && parse_fraction(&text, ".", ret) &&
	       !text[strspn(text, " :]")];
}

static bool parse_part(const char **text, int most, int *ret)
{
	const char *digits = *text;

	if (!isdigit((uint8_t)*digits))
		return false;
	*ret = *digits++ - '0';
	if (isdigit((uint8_t)*digits))
		*ret = 10 * *ret + *digits++ - '0';
	*text = digits;
	return *ret <= most;
}

static bool parse_zone(const char **text, struct written_time *ret)
{
	int hours, minutes = 0, sign;

	*text += strspn(*text, " ");
	ret->has_zone = **text;
	if (!strncasecmp(*text, "UTC", 3) || !strncasecmp(*text, "GMT", 3))
		*text += 3;
	else if (accept(text, "Zz"))
		return true;
	sign = **text == '-' ? -1 : 1;
	if (!accept(text, "+-"))
		return true;
	/* +130 could be 1:30 or 13:00. */
	if (strspn(*text, "0123456789") == 3 || !parse_part(text, 23, &hours) ||
	    ((accept(text, ":") || isdigit((uint8_t) * *text)) && !parse_part(text, 59, &minutes)))
		return false;
	ret->zone = sign * (3600 * hours + 60 * minutes);
	return true;
}

static bool parse_time_of_day(const char *text, struct written_time *ret)
{
	int hours, minutes, seconds = 0;

	if (!parse_part(&text, 23, &hours) || !accept(&text, ":") ||
	    !parse_part(&text, 59, &minutes))
		return false;
	if (accept(&text, ":") &&
	    (!parse_part(&text, 59, &seconds) || !parse_fraction(&text, ".,", ret)))
		return false;
	ret->whole = 3600 * hours + 60 * minutes + seconds;
	return parse_zone(&text, ret) && !text[strspn(text, " ")];
}

/*
 * Finds when the clocks on @date showed @time: usually once, but never or twice where they were
 * changed.
 */
static size_t find_moments(struct tm date, const struct written_time *time, int64_t moments[2])
{
	size_t count = 0;

	date.tm_hour = (int)(time->whole / 3600);
	date.tm_min = (int)(time->whole / 60 % 60);
	date.tm_sec = (int)(time->whole % 60);
	if (time->has_zone) {
		moments[0] = timegm(&date) - time->zone;
		return 1;
	}
	for (date.tm_isdst = 0; date.tm_isdst <= 1; date.tm_isdst++) {
		struct tm local = date;
		time_t moment = mktime(&local);

		if (local.tm_hour == date.tm_hour && local.tm_min == date.tm_min &&
		    (!count || moment != moments[0]))
			moments[count++] = moment;
	}
	return count;
}

static bool is_real_date(struct tm date)
{
	int day = date.tm_mday;

	return timegm(&date) >= 0 && date.tm_mday == day;
}

static int parse_date_and_time(const char *text, struct tm date, struct written_time *ret,
			       struct error *error)
{
	int64_t moments[2];
	size_t count;

	accept(&text, "Tt_");
	text += strspn(text, " ");
	if (*text && !parse_time_of_day(text, ret))
		return fail(
			error, -EINVAL,
			"expected a date and time such as 2026-12-25T17:47:51.4, with Z or an offset such as +01:00 if need be");
	if (!is_real_date(date))
		return fail(error, -EINVAL, "there is no such date since 1970");
	count = find_moments(date, ret, moments);
	if (count != 1)
		return fail(
			error, -EINVAL,
			"the clocks were changed then, and showed that time %s: add an offset, such as +01:00",
			count ? "twice" : "never");
	ret->kind = TIME_WALL;
	ret->whole = MAX(moments[0], 0);
	return 0;
}

static bool parse_elapsed(const char *text, struct written_time *ret)
{
	uint64_t duration;

	if (!duration_parse(text, &duration))
		return parse_seconds(text, ret);
	ret->whole = duration / SEC;
	ret->nanoseconds = duration % SEC;
	ret->decimals = EXACT_DECIMALS;
	return true;
}

int written_time_parse(const char *text, struct written_time *ret, struct error *error)
{
	struct tm date = { 0 };
	const char *after_date;
	bool is_valid;

	text += strspn(text, " ");
	after_date = strptime(text, "%Y-%m-%d", &date);
	if (after_date)
		return parse_date_and_time(after_date, date, ret, error);
	if (*text == '-' || skip_prefix(text, "now-") || strstr(text, "ago") ||
	    duration_parse(text, &(uint64_t){ 0 }))
		return fail(
			error, -EINVAL,
			"expected a point in time: write last=5s for the last five seconds, or +5s for five after the first event");
	if (!strcasecmp(text, "now")) {
		ret->kind = TIME_NOW;
		is_valid = true;
	} else if (accept(&text, "+")) {
		ret->kind = TIME_FROM_FIRST;
		is_valid = parse_elapsed(text, ret);
	} else if (strchr(text, ':') && strchr(text, ':')[1]) {
		ret->kind = TIME_OF_DAY;
		is_valid = parse_time_of_day(text, ret);
	} else {
		ret->kind = accept(&text, "@") ? TIME_WALL : TIME_OF_TRACE;
		is_valid = parse_seconds(text + strspn(text, "[ "), ret);
	}
	return is_valid ?
		       0 :
		       fail(error, -EINVAL,
			    "expected a time as it is printed, such as 342.018454, or 17:47:51, 2026-12-25T17:47:51, @EPOCH, +1.5s or now");
}

int time_frame_check_wall(const struct time_frame *frame, struct error *error)
{
	struct wall_span span;

	if (wall_clock_find(frame->wall, frame->clock_epoch, 0, &span))
		return 0;
	if (*frame->clock.name && !frame->clock.in_nanoseconds)
		return fail(error, -EINVAL,
			    "the %s clock does not count seconds, so it has no time of day",
			    frame->clock.name);
	return fail(
		error, -EINVAL,
		"this trace has no time of day: trace-cmd record needs --date for that, and perf record -k mono");
}

static int64_t wall_second(const struct time_frame *frame, uint64_t time)
{
	struct wall_span span = { 0 };

	wall_clock_find(frame->wall, frame->clock_epoch, time, &span);
	return (int64_t)(wall_step_apply(&span.step, time) / SEC);
}

/* A time of day gets the date that puts it within the trace, or else nearest to it. */
static int choose_day(const struct written_time *time, const struct time_frame *frame,
		      uint64_t *ret, struct error *error)
{
	int64_t last = wall_second(frame, frame->now),
		first = MIN(wall_second(frame, frame->first ?: frame->now), last);
	int64_t least = INT64_MAX;
	size_t within = 0;

	for (int day = -2; day <= 1; day++) {
		int64_t moments[2];
		struct tm date;

		localtime_r(&(time_t){ (time_t)last }, &date);
		date.tm_mday += day;
		for (size_t i = find_moments(date, time, moments); i--;) {
			int64_t distance = MAX(MAX(first - moments[i], moments[i] - last), 0);

			within += !distance;
			if (distance < least)
				*ret = MAX(moments[i], 0);
			least = MIN(least, distance);
		}
	}
	return within > 1 ?
		       fail(error, -EINVAL,
			    "the trace passes that time of day more than once: add the date, as in 2026-12-25T17:47:51") :
		       0;
}

static int resolve(const struct written_time *time, const struct time_frame *frame, bool is_until,
		   uint64_t *ret, struct error *error)
{
	uint64_t seconds = time->whole;
	int err = time->kind >= TIME_WALL ? time_frame_check_wall(frame, error) : 0;

	if (!err && time->kind == TIME_OF_DAY)
		err = choose_day(time, frame, &seconds, error);
	if (err)
		return err;
	if (seconds >= (time->kind == TIME_OF_TRACE ? UINT64_MAX / SEC : MAX_SECONDS))
		return fail(error, -EINVAL, "expected seconds, such as %s",
			    time->kind == TIME_WALL ? "@1798220871.4" : "342.018454");
	*ret = seconds * SEC + time->nanoseconds;
	/*
	 * Text rounds to microseconds, so a time with no more decimals stands for every time that
	 * prints as it.
	 */
	if (time->decimals <= TEXT_DECIMALS && !frame->is_exact)
		*ret = is_until ? *ret + 499 : *ret - MIN(*ret, 500);
	if (time->kind == TIME_FROM_FIRST)
		*ret += frame->first;
	else if (time->kind != TIME_OF_TRACE)
		*ret = (is_until ? wall_clock_until : wall_clock_since)(frame->wall,
									frame->clock_epoch, *ret);
	if (time->kind >= TIME_WALL)
		wall_clock_vouch(frame->wall, frame->clock_epoch, *ret);
	return 0;
}

int written_time_apply(const struct written_time *time, const struct time_frame *frame,
		       bool is_until, uint64_t *bound, struct error *error)
{
	uint64_t value = time->kind == TIME_NOW ? frame->now : time->whole;
	int err = 0;

	if (!frame->clock.in_nanoseconds && (time->decimals || time->kind > TIME_NOW))
		return fail(error, -EINVAL, "the %s clock does not count seconds",
			    frame->clock.name);
	if (time->kind == TIME_FROM_FIRST && !frame->first)
		return 0;
	if (time->kind != TIME_NOW && frame->clock.in_nanoseconds)
		err = resolve(time, frame, is_until, &value, error);
	if (!err)
		*bound = is_until ? MIN(*bound, value) : MAX(*bound, value);
	return err;
}
