// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The kernel wakes us when a ring is filling up, which is too late for a lone event and cannot be
 * changed for one reader alone. So the pump also ticks, but only while a reader waits.
 */
#include <poll.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>

#include "base/thread.h"
#include "source/live/internal.h"

/* So that one busy CPU does not keep the pump from the others. */
#define BLOCKS_PER_TURN 16

struct pass {
	bool found_plenty; /* a sub-buffer or more on some CPU */
	bool has_backlog;
	bool has_waiters;
};

static void watch_instances(struct live *live)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/fd/%d/instances", live->tracefs);
	inotify_add_watch(live->pump.changes, path, IN_DELETE);
}

static void read_changes(struct live *live)
{
	char events[4096];

	if (read(live->pump.changes, events, sizeof(events)) > 0)
		live_forget_removed_instances(live);
}

static uint64_t count_written(const struct cpu_buffer *cpu)
{
	return stats_written(&cpu->ledger.seen) + cpu->ledger.seen.dropped;
}

/*
 * While nothing is written, a backlog is safe where it is. We would only get in the way of a reader
 * that is at the ring, or push out of a small keep= what one that stops early has not seen.
 */
static bool is_best_left(struct cpu_buffer *cpu, const struct pass *pass)
{
	uint64_t written = cpu->written_at_tick;

	if (monotonic_now() - cpu->backlog_read_at > TICK &&
	    (pass->has_waiters || !store_is_tight(cpu->log.store)))
		return false;
	if (cpu_observe(cpu, NULL))
		return false;
	cpu->written_at_tick = count_written(cpu);
	return cpu->written_at_tick == written;
}

static void drain_cpu(struct cpu_buffer *cpu, struct pass *pass)
{
	struct drained drained = { 0 };

	for (int turn = 0; turn < BLOCKS_PER_TURN; turn++) {
		guard(&cpu->lock);
		/* With no room, events are safer in the kernel until their reader comes. */
		if ((!turn && is_best_left(cpu, pass)) || !log_make_room(&cpu->log) ||
		    cpu_drain(cpu, NULL, &drained))
			return;
		pass->found_plenty |= drained.size >= cpu->ring->layout.size / 2;
		if (drained.has_caught_up) {
			/* It is slow for a large ring, and here no reader waits for it. */
			cpu_follow_mapping(cpu);
			return;
		}
	}
	pass->has_backlog = true;
}

/*
 * Or a reader that stalled after they began to wait would seem to have the better claim to room.
 * Returns whether there are any.
 */
static bool count_waiting_as_active(struct pump *pump)
{
	struct live_subscription *subscription;
	uint64_t now = monotonic_now();

	guard(&pump->wait_lock);
	LIST_FOREACH(subscription, &pump->waiting, waiting_link)
		subscription->consumer.active_at = now;
	return !LIST_EMPTY(&pump->waiting);
}

static struct pass drain_all(struct pump *pump)
{
	struct pass pass = { .has_waiters = count_waiting_as_active(pump) };
	struct cpu_buffer *cpu;

	guard(&pump->lock);
	LIST_FOREACH(cpu, &pump->followed, followed_link)
		drain_cpu(cpu, &pass);
	return pass;
}

/* Returns the time to the next tick, or 0 for none. A reader that is woken will soon wait again. */
static uint64_t wake_readers(struct pump *pump)
{
	struct live_subscription *subscription, *next;
	uint64_t tick;

	guard(&pump->wait_lock);
	pump->is_ticking = !LIST_EMPTY(&pump->waiting);
	tick = pump->is_ticking ? QUIET_TICK : 0;
	for (subscription = LIST_FIRST(&pump->waiting); subscription; subscription = next) {
		next = LIST_NEXT(subscription, waiting_link);
		if (!subscription->is_impatient && !subscription_has_more(subscription))
			continue;
		LIST_REMOVE(subscription, waiting_link);
		subscription->is_waiting = false;
		subscription->wake(subscription->wake_context);
		tick = TICK;
	}
	return tick;
}

static void *run(void *context)
{
	struct live *live = context;
	struct pump *pump = &live->pump;
	struct pollfd fds[] = { { pump->kick, POLLIN, 0 },
				{ pump->changes, POLLIN, 0 },
				{ pump->rings, POLLIN, 0 } };
	bool ignores_rings = false;
	struct pass pass = { 0 };
	uint64_t tick = 0;
	eventfd_t kicks;

	while (!pump->should_stop) {
		fds[2].revents = 0;
		poll(fds, ARRAY_SIZE(fds) - ignores_rings,
		     pass.has_backlog ? 0 :
		     tick	      ? (int)(tick / MSEC) :
					-1);
		if (fds[1].revents)
			read_changes(live);
		if (fds[0].revents) {
			eventfd_read(pump->kick, &kicks);
			tick = TICK;
			continue;
		}
		pass = drain_all(pump);
		tick = wake_readers(pump);

		/* A ring can be ready for ever: with buffer_percent at 0, or if we have no room. */
		ignores_rings = fds[2].revents && !pass.found_plenty;
		if (ignores_rings)
			tick = TICK;
	}
	return NULL;
}

int pump_start(struct live *live, struct error *error)
{
	struct pump *pump = &live->pump;
	int err;

	pthread_mutex_init(&pump->lock, NULL);
	pthread_mutex_init(&pump->wait_lock, NULL);
	pump->kick = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	pump->rings = epoll_create1(EPOLL_CLOEXEC);
	err = pump->kick < 0 || pump->rings < 0 ? last_errno() : 0;

	/* Without it, the same changes are noticed later. */
	pump->changes = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
	watch_instances(live);

	err = err ?: thread_start("tfv-pump", run, live, &pump->thread);
	pump->is_running = !err;
	if (!err)
		return 0;
	close_guarded(&pump->kick);
	close_guarded(&pump->rings);
	close_guarded(&pump->changes);
	return fail_errno(error, err, "cannot start a thread");
}

void pump_stop(struct pump *pump)
{
	if (!pump->is_running)
		return;
	pump->should_stop = true;
	eventfd_write(pump->kick, 1);
	pthread_join(pump->thread, NULL);
	close(pump->kick);
	close(pump->rings);
	close_guarded(&pump->changes);
}

static int attach(struct cpu_buffer *cpu, const struct subbuf_layout *layout, struct error *error)
{
	int err;

	guard(&cpu->lock);
	err = cpu_attach(cpu, layout, error);
	if (err)
		return err;
	if (cpu->ring_users == 1)
		cpu->written_at_tick = count_written(cpu);
	cpu_follow_mapping(cpu);
	return 0;
}

static void detach(struct cpu_buffer *cpu)
{
	guard(&cpu->lock);
	cpu_detach(cpu);
}

int pump_add(struct pump *pump, struct cpu_buffer *cpu, const struct subbuf_layout *layout,
	     struct error *error)
{
	int err = attach(cpu, layout, error);

	guard(&pump->lock);
	if (err || cpu->follower_count++)
		return err;
	/* A CPU that has no buffer yet cannot be polled, and is left to the tick. */
	epoll_ctl(pump->rings, EPOLL_CTL_ADD, cpu->ring->poll_fd,
		  &(struct epoll_event){ .events = EPOLLIN });
	LIST_INSERT_HEAD(&pump->followed, cpu, followed_link);
	return 0;
}

static void stop_draining(struct pump *pump, struct cpu_buffer *cpu)
{
	guard(&pump->lock);
	if (--cpu->follower_count)
		return;
	epoll_ctl(pump->rings, EPOLL_CTL_DEL, cpu->ring->poll_fd, NULL);
	LIST_REMOVE(cpu, followed_link);
}

void pump_remove(struct pump *pump, struct cpu_buffer *cpu)
{
	stop_draining(pump, cpu);
	detach(cpu);
}

void pump_wait(struct pump *pump, struct live_subscription *subscription, bool is_impatient,
	       void (*wake)(void *context), void *context)
{
	guard(&pump->wait_lock);
	if (!subscription->is_waiting)
		LIST_INSERT_HEAD(&pump->waiting, subscription, waiting_link);
	subscription->is_waiting = true;
	subscription->is_impatient = is_impatient;
	subscription->wake = wake;
	subscription->wake_context = context;
	if (!pump->is_ticking)
		eventfd_write(pump->kick, 1);
	pump->is_ticking = true;
}

void pump_cancel(struct pump *pump, struct live_subscription *subscription)
{
	guard(&pump->wait_lock);
	if (subscription->is_waiting)
		LIST_REMOVE(subscription, waiting_link);
	subscription->is_waiting = false;
}
