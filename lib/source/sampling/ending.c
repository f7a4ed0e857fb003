// SPDX-License-Identifier: LGPL-2.1-or-later
/* How a task's sampling ends: it exits, or gains privilege. */
#include <poll.h>

#include "base/process.h"
#include "source/sampling/internal.h"

/* A counter hangs up once its task has lost it, and so has every task that inherited it. */
bool sampler_has_no_task(struct sampler *sampler)
{
	guard(&sampler->lock);
	array_for_each(lane, &side_band_of(sampler)->lanes) {
		array_for_each(writer, &lane->ring.writers) {
			struct pollfd counter = { .fd = writer->fd };

			if (poll(&counter, 1, 0) <= 0 || !(counter.revents & POLLHUP))
				return false;
		}
	}
	return true;
}

/* perf_event_open() waits until an exec has written its record, whether or not it then refuses. */
static void await_exec(pid_t pid)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.disabled = true,
					.exclude_kernel = true };
	int fd = perf_event_open(&attr, pid, -1);

	close_guarded(&fd);
}

/*
 * A task that gains privilege loses its counters, and gets the record of an exit. A main thread
 * whose pid another takes in an exec seems to outlive its exit too, but that exec has a record.
 */
static bool has_gained_privilege(struct sampler *sampler, const struct ring_record *record)
{
	if (record->pid != record->tgid ||
	    !process_runs_own_program(sampler_root_pid(sampler, record->pid)))
		return false;
	await_exec(record->pid);
	return !processes_may_exec_later(sampler->processes, record->tgid);
}

void sampler_see_exit(struct sampler *sampler, const struct ring_record *record)
{
	if (!sampler->has_descendants || !has_gained_privilege(sampler, record))
		return;
	error_log_add(
		sampler->log,
		"process %d has run a set-uid program, so the kernel samples it and its children no more: sample the machine to have those",
		sampler_root_pid(sampler, record->tgid));
	/* A tracepoint's event that has no sample says so itself, by its truncated stack. */
	array_for_each(channel, &sampler->channels)
		if (channel->lanes.count &&
		    channel->counters.items->attr.type != PERF_TYPE_TRACEPOINT)
			lane_tell_loss(channel->lanes.items,
				       (struct gap){ LOST_UNKNOWN, .cause = LOSS_SAMPLES },
				       record->time);
}
