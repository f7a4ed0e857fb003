// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/live/wall_watcher.h"

#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include "base/file.h"
#include "base/thread.h"
#include "source/live/ring.h"
#include "source/live/wall_fit.h"

/*
 * Only one change of speed between two readings can be placed, so while the clock is being slewed,
 * it is read more often.
 */
#define INTERVAL_MS 1000
#define SLEWING_INTERVAL_MS 50
#define SLEWING_RATE 1000000

/* How long the system's clock is timed for, to learn its speed. */
#define TIMING_NS (4 * MSEC)

#define MAX_READINGS 5
#define MAX_STEPS 262144

struct wall_watcher {
	pthread_t thread;
	int stop;  /* an eventfd */
	int timer; /* it never expires, but is cancelled when the system's clock is set */
	pthread_mutex_t lock;
	LIST_HEAD(, wall_watch) watches;
};

static bool take_reading(int stats, struct wall_reading *ret)
{
	char text[512];
	uint64_t before = read_clock(CLOCK_REALTIME), monotonic = monotonic_now();
	uint64_t raw = read_clock(CLOCK_MONOTONIC_RAW);
	ssize_t len = pread(stats, text, sizeof(text) - 1, 0);
	uint64_t doubt = read_clock(CLOCK_REALTIME) - before;

	if (len <= 0)
		return false;
	text[len] = '\0';
	*ret = (struct wall_reading){ ring_parse_stats(text).now, before + doubt / 2, doubt,
				      raw + doubt / 2, before - monotonic };
	return ret->time;
}

/* Its time is 0 if there is none. */
static struct wall_reading take_best_reading(const struct wall_watch *watch)
{
	struct wall_reading best = { .doubt = UINT64_MAX }, next;

	for_each_cpu(cpu, &watch->instance->cpus) {
		auto_close int stats = -1;
		char path[64];

		snprintf(path, sizeof(path), "per_cpu/cpu%u/stats", cpu);
		stats = file_open_beneath(watch->tracker->dir, path);
		for (int i = 0; i < MAX_READINGS && best.doubt > WALL_TOLERANCE / 2 &&
				take_reading(stats, &next);
		     i++)
			best = next.doubt < best.doubt ? next : best;
		if (best.time || stats < 0)
			break;
	}
	return best;
}

/* CLOCK_MONOTONIC is slewed with the time of day, and never set. */
struct slew_reading {
	uint64_t slewed;
	uint64_t raw;
};

static struct slew_reading take_slew_reading(void)
{
	struct slew_reading best = { 0 };
	uint64_t least = UINT64_MAX;

	for (int i = 0; i < MAX_READINGS; i++) {
		uint64_t before = read_clock(CLOCK_MONOTONIC_RAW), slewed = monotonic_now();
		uint64_t doubt = read_clock(CLOCK_MONOTONIC_RAW) - before;

		if (doubt < least)
			best = (struct slew_reading){ slewed, before + doubt / 2 };
		least = MIN(least, doubt);
	}
	return best;
}

/* adjtimex() would not tell of the slew with which the kernel itself works off an offset. */
static double measure_slew(void)
{
	struct slew_reading first = take_slew_reading(), last;

	do {
		nanosleep(&(struct timespec){ .tv_nsec = TIMING_NS }, NULL);
		last = take_slew_reading();
	} while (last.raw - first.raw < TIMING_NS);
	return (double)(last.slewed - first.slewed) / (double)(last.raw - first.raw);
}

static bool is_slewed_too(struct trace_clock clock)
{
	return !strcmp(clock.name, "mono") || !strcmp(clock.name, "boot") ||
	       !strcmp(clock.name, "tai");
}

/* The trace's clock may have a drift of its own from the raw one. */
static int32_t measure_rate(const struct wall_watch *watch, const struct wall_reading *reading)
{
	uint64_t elapsed = reading->time - watch->origin.time;
	double speed = measure_slew();

	if (elapsed > 100 * (watch->origin.doubt + reading->doubt + WALL_TOLERANCE))
		speed *= (double)(reading->raw_time - watch->origin.raw_time) / (double)elapsed;
	return (int32_t)MAX(MIN((speed - 1) * SEC, WALL_MAX_RATE), -WALL_MAX_RATE);
}

static bool is_within_doubt(int64_t difference, uint64_t doubt)
{
	return (uint64_t)llabs(difference) <= MAX(WALL_TOLERANCE, doubt);
}

static void add_step(struct wall_watch *watch, struct wall_step step)
{
	if (!wall_clock_add(&watch->instance->wall, step))
		watch->step = step;
	wall_clock_trim(&watch->instance->wall, MAX_STEPS);
}

static void log_doubt(const struct wall_watch *watch, const struct wall_reading *reading,
		      const char *cause, uint64_t doubt)
{
	struct trace_clock clock = { .in_nanoseconds = true };
	char from[TIME_TEXT_SIZE], to[TIME_TEXT_SIZE];

	error_log_add(
		watch->instance->wall.log,
		"the system's clock %s between %s and %s: a time of day there may be off by %.3f s",
		cause, trace_clock_print(clock, watch->latest.time, from),
		trace_clock_print(clock, reading->time, to), (double)doubt / SEC);
}

/* Adds the steps that lead to @present, if the last one does not. */
static void follow(struct wall_watch *watch, const struct wall_reading *reading,
		   struct wall_step present, struct trace_clock clock)
{
	int64_t lead = wall_step_lead(&present, &watch->step, present.time);
	bool was_set = !is_within_doubt((int64_t)(reading->boot_time - watch->latest.boot_time),
					reading->doubt + watch->latest.doubt);
	struct wall_fit fit;

	if (was_set)
		watch->origin = *reading;
	if (is_within_doubt(lead, reading->doubt))
		return;
	present.rate = is_slewed_too(clock) ? 0 : measure_rate(watch, reading);
	if (was_set || is_slewed_too(clock))
		fit = (struct wall_fit){ { present }, 1, llabs(lead) };
	else
		fit = wall_fit(watch->step, watch->latest.time, present);
	for (size_t i = 0; i < fit.count; i++)
		add_step(watch, fit.steps[i]);
	if (fit.doubt > MAX(MSEC, reading->doubt + watch->latest.doubt))
		log_doubt(watch, reading, was_set ? "was set" : "changed its speed more than once",
			  fit.doubt);
}

void wall_watch_sample(struct wall_watch *watch)
{
	struct instance_settings settings;
	struct wall_reading reading;
	struct wall_step present;
	uint32_t clock_epoch;

	if (!watch->watcher)
		return;
	guard(&watch->lock);
	/*
	 * The trace clock's name is read again afterwards, so that a reading of a new clock is not
	 * taken for the old one's.
	 */
	settings = settings_get(watch->tracker);
	reading = take_best_reading(watch);
	if (settings_read_clock(watch->tracker, &clock_epoch) ||
	    clock_epoch != settings.clock_epoch || !reading.time ||
	    !settings.clock.in_nanoseconds || is_of_last_boot(watch->tracker, clock_epoch))
		return;
	present = (struct wall_step){ clock_epoch, reading.time, reading.wall_time - reading.time,
				      0 };
	if (!watch->step.time || watch->step.clock_epoch != clock_epoch) {
		watch->origin = reading;
		watch->coverage = (struct wall_coverage){ clock_epoch, .first = reading.time };
		add_step(watch, present);
	} else if (reading.time > watch->latest.time) {
		follow(watch, &reading, present, settings.clock);
	} else {
		return;
	}
	watch->latest = reading;
	watch->coverage.last = reading.time;
	wall_clock_cover(&watch->instance->wall, watch->coverage);
}

static bool is_slewing(struct wall_watch *watch)
{
	guard(&watch->lock);
	return abs(watch->step.rate) >= SLEWING_RATE;
}

/* Returns how long to wait until the next time. */
static int sample_all(struct wall_watcher *watcher)
{
	int interval = INTERVAL_MS;
	struct wall_watch *watch;

	guard(&watcher->lock);
	LIST_FOREACH(watch, &watcher->watches, link) {
		wall_watch_sample(watch);
		if (is_slewing(watch))
			interval = SLEWING_INTERVAL_MS;
	}
	return interval;
}

static void arm(const struct wall_watcher *watcher)
{
	timerfd_settime(watcher->timer, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET,
			&(struct itimerspec){ .it_value.tv_sec = LONG_MAX }, NULL);
}

static void *run(void *context)
{
	struct wall_watcher *watcher = context;
	struct pollfd fds[] = { { watcher->stop, POLLIN, 0 }, { watcher->timer, POLLIN, 0 } };
	int interval = INTERVAL_MS;

	while (poll(fds, ARRAY_SIZE(fds), interval), !fds[0].revents) {
		if (fds[1].revents)
			arm(watcher);
		interval = sample_all(watcher);
	}
	return NULL;
}

static void destroy(struct wall_watcher *watcher)
{
	close_guarded(&watcher->stop);
	close_guarded(&watcher->timer);
	free(watcher);
}

int wall_watcher_start(struct wall_watcher **ret)
{
	struct wall_watcher *watcher = calloc(1, sizeof(*watcher));
	int err;

	if (!watcher)
		return -ENOMEM;
	pthread_mutex_init(&watcher->lock, NULL);
	watcher->stop = eventfd(0, EFD_CLOEXEC);
	watcher->timer = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC);
	err = watcher->stop < 0 || watcher->timer < 0 ? last_errno() : 0;
	arm(watcher);
	err = err ?: thread_start("tfv-wall", run, watcher, &watcher->thread);
	if (err)
		destroy(watcher);
	else
		*ret = watcher;
	return err;
}

void wall_watcher_stop(struct wall_watcher *watcher)
{
	if (!watcher)
		return;
	eventfd_write(watcher->stop, 1);
	pthread_join(watcher->thread, NULL);
	destroy(watcher);
}

static void enlist(struct wall_watch *watch)
{
	guard(&watch->watcher->lock);
	LIST_INSERT_HEAD(&watch->watcher->watches, watch, link);
}

static void compare(void *watch)
{
	wall_watch_sample(watch);
}

void wall_watch_begin(struct wall_watch *watch, struct wall_watcher *watcher,
		      struct instance *instance, struct settings_tracker *tracker)
{
	*watch =
		(struct wall_watch){ .watcher = watcher, .instance = instance, .tracker = tracker };
	pthread_mutex_init(&watch->lock, NULL);
	instance->wall.compare = compare;
	instance->wall.context = watch;
	instance->wall.log = instance->source->log;
	settings_read(tracker);
	enlist(watch);
	wall_watch_sample(watch);
}

void wall_watch_end(struct wall_watch *watch)
{
	if (!watch->watcher)
		return;
	guard(&watch->watcher->lock);
	LIST_REMOVE(watch, link);
}
