// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/live/cgroup_watcher.h"

#include "base/pid_namespace.h"
#include "base/thread.h"
#include "source/live/cgroup_events.h"
#include "source/live/instance.h"

#define DRAIN_INTERVAL (20 * MSEC)

/* A clock that perf lacks is read until one reading is this quick. */
#define MAX_CLOCK_DOUBT (20 * USEC)
#define MAX_CLOCK_READINGS 8

struct cgroup_watcher {
	struct live_instance *instance;
	pthread_t thread;
	bool has_thread;
	sem_t should_stop;

	pthread_mutex_t lock;
	struct cgroup_events events;
	struct cgroup_tracker tracker;
	bool is_tracking;
	uint32_t clock_epoch;
	bool has_offset;
	uint64_t offset; /* from monotonic_now() to the trace's clock */
	/* By monotonic_now(). */
	uint64_t applied_until;
	uint64_t swept_at;
};

/* The trace's clock. */

/*
 * The offset errs towards the earlier, by some microseconds. That does no harm, since a move is
 * recorded a little after it is made.
 */
static void measure_offset(struct cgroup_watcher *watcher)
{
	struct live_instance *instance = watcher->instance;
	uint64_t least_doubt = UINT64_MAX;

	for (int i = 0; i < MAX_CLOCK_READINGS && least_doubt > MAX_CLOCK_DOUBT; i++) {
		uint64_t before = monotonic_now();
		uint64_t now = live_instance_read_now(instance, &instance->base.cpus);
		uint64_t after = monotonic_now();

		if (!now || after - before >= least_doubt)
			continue;
		least_doubt = after - before;
		watcher->offset = now - after;
		watcher->has_offset = true;
	}
}

/* A new clock empties the store, so the tracker must begin again. */
static int compare_clocks(struct cgroup_watcher *watcher, struct error *error)
{
	struct settings_tracker *tracker = &watcher->instance->group.tracker;
	struct instance_settings settings = settings_read(tracker);

	if (settings.clock_epoch != watcher->clock_epoch) {
		tracker_forget(&watcher->tracker, 0);
		watcher->is_tracking = watcher->has_offset = false;
		watcher->offset = 0;
		watcher->clock_epoch = settings.clock_epoch;
	}
	if (is_of_last_boot(tracker, settings.clock_epoch))
		return fail(error, -EINVAL, "the cgroups of the previous boot are unknown");
	if (!settings.clock.in_nanoseconds)
		return fail(error, -EINVAL,
			    "cgroups need a clock that counts seconds, and %s does not",
			    settings.clock.name);
	if (!strcmp(settings.clock.name, "mono"))
		return 0;
	measure_offset(watcher);
	return watcher->has_offset ? 0 : fail(error, -EIO, "cannot read the trace's clock");
}

/* Tracking. */

static void stop_tracking(struct cgroup_watcher *watcher, uint64_t time, const char *cause)
{
	error_log_add(
		watcher->tracker.log,
		"%s, so every task's cgroup is unknown for a while, and cgroup= lacks its events",
		cause);
	tracker_forget(&watcher->tracker, time + watcher->offset);
	watcher->is_tracking = false;
	watcher->instance->group.misses.lapses++;
}

static int begin_tracking(struct cgroup_watcher *watcher, struct error *error)
{
	struct cgroup_events *events = &watcher->events;

	if (!events->rings.count) {
		int err = cgroup_events_open(events, watcher->instance->base.source, error);

		if (err) {
			cgroup_events_close(events);
			return err;
		}
	}
	cgroup_events_read(events, 0);
	cgroup_events_drop(events, events->queue.count);
	events->whole_until = UINT64_MAX;
	watcher->applied_until = monotonic_now();
	task_store_enter_epoch(watcher->tracker.store, watcher->clock_epoch);
	tracker_begin(&watcher->tracker, watcher->applied_until + watcher->offset);
	watcher->is_tracking = true;
	return 0;
}

/* Rings are read one by one, so only what came before the first look is known to be in order. */
static void apply_events(struct cgroup_watcher *watcher)
{
	struct cgroup_events *events = &watcher->events;
	uint64_t now = monotonic_now();
	size_t count = cgroup_events_read(events, now);

	for (size_t i = 0; i < count; i++) {
		events->queue.items[i].time += watcher->offset;
		tracker_apply(&watcher->tracker, &events->queue.items[i]);
	}
	cgroup_events_drop(events, count);
	watcher->applied_until = MIN(now, events->whole_until);
}

static bool has_lost_events(const struct cgroup_watcher *watcher)
{
	return watcher->events.whole_until != UINT64_MAX;
}

static int track(struct cgroup_watcher *watcher, struct error *error)
{
	struct cgroup_tracker *tracker = &watcher->tracker;
	uint64_t start = watcher->applied_until;
	int err;

	apply_events(watcher);
	if (!has_lost_events(watcher) && tracker_ask_proc(tracker)) {
		apply_events(watcher);
		if (!has_lost_events(watcher))
			tracker_believe_proc(tracker);
	}
	if (tracker->has_lapsed)
		watcher->instance->group.misses.lapses++;
	tracker->has_lapsed = false;
	err = tracker->err;
	if (err)
		stop_tracking(watcher, start, "memory or descriptors ran out");
	else if (has_lost_events(watcher))
		stop_tracking(watcher, watcher->applied_until,
			      "tasks were born or moved faster than they could be followed");
	return err ? fail_errno(error, err, "cannot follow the tasks' cgroups") : 0;
}

static bool is_sweep_due(const struct cgroup_watcher *watcher)
{
	return monotonic_now() - watcher->swept_at >= TRACKER_SWEEP_INTERVAL;
}

static void sweep(struct cgroup_watcher *watcher)
{
	watcher->swept_at = monotonic_now();
	tracker_sweep(&watcher->tracker, watcher->applied_until + watcher->offset);
	if (!cgroup_events_are_outdated(&watcher->events))
		return;
	stop_tracking(watcher, watcher->applied_until, "a CPU came online or went offline");
	cgroup_events_close(&watcher->events);
}

static bool has_work(struct cgroup_watcher *watcher)
{
	return !watcher->is_tracking || cgroup_events_read(&watcher->events, UINT64_MAX) ||
	       has_lost_events(watcher) || watcher->tracker.doubted.count ||
	       settings_get(&watcher->instance->group.tracker).clock_epoch !=
		       watcher->clock_epoch ||
	       is_sweep_due(watcher);
}

static int catch_up(struct cgroup_watcher *watcher, struct error *error)
{
	int err;

	guard(&watcher->lock);
	if (!has_work(watcher))
		return 0;
	err = compare_clocks(watcher, error);
	if (!err && watcher->is_tracking)
		err = track(watcher, error);
	if (!err && watcher->is_tracking && is_sweep_due(watcher))
		sweep(watcher);
	if (err || watcher->is_tracking)
		return err;
	return begin_tracking(watcher, error) ?: track(watcher, error);
}

/* A clock that cannot be used leaves the cgroups unknown, and is no reason to fail a reader. */
int cgroup_watcher_catch_up(struct cgroup_watcher *watcher)
{
	int err = watcher ? catch_up(watcher, NULL) : 0;

	return is_shortage(err) ? err : 0;
}

/* Its life. */

static void *run(void *context)
{
	struct cgroup_watcher *watcher = context;

	while (!semaphore_wait_for(&watcher->should_stop, DRAIN_INTERVAL))
		catch_up(watcher, NULL);
	return NULL;
}

static int start(struct cgroup_watcher *watcher, struct error *error)
{
	int err;

	if (!in_root_pid_namespace())
		return fail(
			error, -EINVAL,
			"a pid namespace hides the cgroups of the machine's tasks: run outside it, as with docker run --pid=host");
	watcher->tracker.root = hierarchy_open(error);
	if (watcher->tracker.root < 0)
		return watcher->tracker.root;
	err = catch_up(watcher, error);
	if (err)
		return err;
	err = thread_start("tfv-cgroups", run, watcher, &watcher->thread);
	watcher->has_thread = !err;
	/* To a caller, -EAGAIN would mean that it has only to wait. */
	return err ? fail_errno(error, err == -EAGAIN ? -ENOMEM : err, "cannot start a thread") : 0;
}

int cgroup_watcher_start(struct live_instance *instance, struct cgroup_watcher **ret,
			 struct error *error)
{
	struct cgroup_watcher *watcher = malloc(sizeof(*watcher));
	int err;

	if (!watcher)
		return fail_no_memory(error);
	*watcher = (struct cgroup_watcher){
		instance, .tracker = { -1, instance->base.tasks, .log = instance->base.source->log }
	};
	sem_init(&watcher->should_stop, 0, 0);
	pthread_mutex_init(&watcher->lock, NULL);
	err = start(watcher, error);
	if (err)
		cgroup_watcher_stop(watcher);
	else
		*ret = watcher;
	return err;
}

void cgroup_watcher_stop(struct cgroup_watcher *watcher)
{
	if (!watcher)
		return;
	sem_post(&watcher->should_stop);
	if (watcher->has_thread)
		pthread_join(watcher->thread, NULL);
	tracker_forget(&watcher->tracker, 0);
	cgroup_events_close(&watcher->events);
	close_guarded(&watcher->tracker.root);
	sem_destroy(&watcher->should_stop);
	free(watcher);
}
