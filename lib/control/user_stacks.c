// SPDX-License-Identifier: LGPL-2.1-or-later
#include "control/user_stacks.h"

#include "base/process.h"
#include "control/sampling.h"
#include "source/live/samples.h"

int user_stacks_prepare(const struct setup *setup, struct instance *reading, struct error *error)
{
	return setup->stacks & STACK_USER ? live_expect_whole_stacks(reading, error) : 0;
}

/* The kernel writes no user stack for a tracer's records or a marker, and a sample has its own. */
static bool has_user_stacks(const struct setup *setup)
{
	return setup->stacks & STACK_USER && !setup->is_never_begun &&
	       (setup->events.count || setup->probes.count);
}

static int check(const char *clock, struct error *error)
{
	if (!root_pids_are_known())
		return fail(error, -EINVAL, "the root pid namespace's pids are unknown");
	if (!whole_stacks_have_clock(clock))
		return fail(error, -EINVAL, "whole ones need clock=mono, mono_raw or perf");
	return 0;
}

static void tell_of_failure(struct trace *trace, const struct error *cause)
{
	error_log_add(trace->log, "the events' user stacks are [truncated]: %s", cause->message);
}

void user_stacks_stop(struct trace *trace, struct instance *reading)
{
	live_stop_whole_stacks(reading);
	trace->samples_hits = false;
}

/* The new counters are opened before the old are closed, so that perf keeps its place. */
int user_stacks_choose(struct trace *trace, const struct setup *setup, const char *clock,
		       struct instance *reading, struct error *error)
{
	struct stack_counters chosen = { 0 };
	struct error cause;
	int err = reading ? user_stacks_prepare(setup, reading, error) : 0;

	if (err)
		return err;
	if (has_user_stacks(setup) && check(clock, &cause))
		tell_of_failure(trace, &cause);
	else if (has_user_stacks(setup))
		err = stack_counters_choose(trace, setup, &chosen);
	if (!err && reading &&
	    (!has_user_stacks(setup) || !stack_counters_are_same(&chosen, &trace->stack_counters)))
		user_stacks_stop(trace, reading);
	if (!err)
		SWAP(trace->stack_counters, chosen);
	stack_counters_deinit(&chosen);
	return err ? fail_errno(error, err, "cannot choose the events to sample") : 0;
}

static int start(struct trace *trace, const struct setup *setup, struct instance *reading,
		 struct error *error)
{
	struct stack_counters *chosen = &trace->stack_counters;
	struct counter counters[MAX_STACK_COUNTERS];
	struct task_listing listing = { trace, setup };
	struct whole_stacks_request request = { .counters = counters,
						.events = chosen->events.items,
						.event_count = chosen->events.count,
						.ring_size = trace->buffer_size,
						.cpus = setup->cpus,
						.tasks = sampling_choose_tasks(&listing),
						.proc_reader = trace->proc_reader };

	request.counter_count = stack_counters_list(chosen, trace->log, counters);
	return live_start_whole_stacks(reading, &request, error);
}

int user_stacks_start(struct trace *trace, const struct setup *setup, struct instance *reading,
		      struct error *error)
{
	struct error cause;
	int err = user_stacks_prepare(setup, reading, error);

	if (err || trace->samples_hits || !has_user_stacks(setup) || !root_pids_are_known())
		return err;
	err = start(trace, setup, reading, &cause);
	if (err)
		tell_of_failure(trace, &cause);
	trace->samples_hits = !err;
	return 0;
}
