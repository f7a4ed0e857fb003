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

/* NTP slews by at most 500 us in a second, which with the tolerance is still under a millisecond.
 */
#define INTERVAL_MS 1000
#define TOLERANCE (200 * USEC)
#define MAX_READINGS 5
#define MAX_STEPS 262144

struct wall_watcher {
	pthread_t thread;
	int stop;  /* an eventfd */
	int timer; /* it never expires, but is cancelled when the system's clock is set */
	pthread_mutex_t lock;
	LIST_HEAD(, wall_watch) watches;
};

/* The trace's clock, read between two readings of the system's. */
struct reading {
	uint64_t time;
	uint64_t wall_time;
	uint64_t doubt;
};

static bool take_reading(int stats, struct reading *ret)
{
	char text[512];
	uint64_t before = read_clock(CLOCK_REALTIME);
	ssize_t len = pread(stats, text, sizeof(text) - 1, 0);
	uint64_t doubt = read_clock(CLOCK_REALTIME) - before;

	if (len <= 0)
		return false;
	text[len] = '\0';
	*ret = (struct reading){ ring_parse_stats(text).now, before + doubt / 2, doubt };
	return ret->time;
}

/* Its time is 0 if there is none. */
static struct reading take_best_reading(const struct wall_watch *watch)
{
	struct reading best = { .doubt = UINT64_MAX }, next;

	for_each_cpu(cpu, &watch->instance->cpus) {
		auto_close int stats = -1;
		char path[64];

		snprintf(path, sizeof(path), "per_cpu/cpu%u/stats", cpu);
		stats = file_open_beneath(watch->tracker->dir, path);
		for (int i = 0;
		     i < MAX_READINGS && best.doubt > TOLERANCE / 2 && take_reading(stats, &next);
		     i++)
			best = next.doubt < best.doubt ? next : best;
		if (best.time || stats < 0)
			break;
	}
	return best;
}

void wall_watch_sample(const struct wall_watch *watch)
{
	struct instance_settings settings;
	struct reading reading;
	struct wall_span known;
	struct wall_step step;
	uint32_t clock_epoch;

	if (!watch->watcher)
		return;
	/* The clock is asked for afterwards, so that a reading of a new one is not put with the
	 * old. */
	settings = settings_get(watch->tracker);
	reading = take_best_reading(watch);
	if (settings_read_clock(watch->tracker, &clock_epoch) ||
	    clock_epoch != settings.clock_epoch || !reading.time ||
	    !settings.clock.in_nanoseconds || is_of_last_boot(watch->tracker, clock_epoch))
		return;
	step = (struct wall_step){ clock_epoch, reading.time, reading.wall_time - reading.time };
	if (wall_clock_find(&watch->instance->wall, clock_epoch, UINT64_MAX, &known) &&
	    MIN(step.offset - known.step.offset, known.step.offset - step.offset) <=
		    MAX(TOLERANCE, reading.doubt))
		return;
	wall_clock_add(&watch->instance->wall, step);
	wall_clock_trim(&watch->instance->wall, MAX_STEPS);
}

static void sample_all(struct wall_watcher *watcher)
{
	const struct wall_watch *watch;

	guard(&watcher->lock);
	LIST_FOREACH(watch, &watcher->watches, link)
		wall_watch_sample(watch);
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

	while (poll(fds, ARRAY_SIZE(fds), INTERVAL_MS), !fds[0].revents) {
		if (fds[1].revents)
			arm(watcher);
		sample_all(watcher);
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

void wall_watch_begin(struct wall_watch *watch, struct wall_watcher *watcher,
		      struct instance *instance, struct settings_tracker *tracker)
{
	*watch =
		(struct wall_watch){ .watcher = watcher, .instance = instance, .tracker = tracker };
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
