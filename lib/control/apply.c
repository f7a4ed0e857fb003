// SPDX-License-Identifier: LGPL-2.1-or-later
#include "control/apply.h"

#include <fcntl.h>

#include "control/events.h"
#include "control/kernel_error.h"
#include "control/marker_copies.h"
#include "control/pointees.h"
#include "control/probes.h"
#include "control/readers.h"
#include "control/sampling.h"
#include "control/tasks.h"
#include "control/tracer.h"
#include "control/user_stacks.h"
#include "control/workers.h"
#include "source/live/live.h"

/*
 * Whole stacks and cgroups want a clock that perf has too. Readings, descriptors and nspids want
 * one that orders a task's events across CPUs, which local need not. Neither is worth emptying a
 * running ring.
 */
static const char *wanted_clock(const struct trace *trace, const struct setup *setup)
{
	if (setup->clock || trace->has_begun ||
	    !(setup->stacks & STACK_USER || setup->needs_cgroups || setup->pointees.count ||
	      setup->names_nspid))
		return setup->clock;
	return SAMPLING_CLOCK;
}

static bool clock_differs(const struct trace *trace, const struct setup *setup)
{
	const char *clock = wanted_clock(trace, setup);

	return clock && strcmp(clock, trace->clock) != 0;
}

static int set_clock(struct trace *trace, const char *clock, struct error *error)
{
	auto_free char *clocks = NULL;
	int err = trace_write(trace, "trace_clock", clock, error);

	if (!err)
		snprintf(trace->clock, sizeof(trace->clock), "%s", clock);
	if (err != -EINVAL ||
	    !(clocks = tracefs_instance_file_read(trace->instance, "trace_clock", NULL)))
		return err;
	return fail(error, err, "the kernel has no clock %s: it has %.*s", clock,
		    (int)strcspn(clocks, "\n"), clocks);
}

static bool size_differs(const struct trace *trace, const struct setup *setup)
{
	return setup->buffer_size && setup->buffer_size != trace->buffer_size;
}

static int set_size(struct trace *trace, uint64_t size, struct error *error)
{
	if (tracefs_instance_set_buffer_size(trace->instance, size / KIB, -1))
		return kernel_error(NULL, NULL, error, "give each CPU a ring of %zu KiB",
				    (size_t)(size / KIB));
	trace->buffer_size = size;
	return 0;
}

/*
 * Makes the changes that would empty the ring, or make its events unreadable, once it has been
 * drained.
 */
static int change_drained(struct trace *trace, const struct setup *setup, struct instance *reading,
			  struct error *error)
{
	int err;

	if (!size_differs(trace, setup) && !clock_differs(trace, setup) &&
	    !tracer_differs(trace, setup) && !probes_have_unwanted(trace) && !trace->owes_reset)
		return 0;
	err = reading ? live_pause(reading, error) : 0;
	if (err)
		return err;
	if (size_differs(trace, setup))
		err = set_size(trace, setup->buffer_size, error);
	if (!err && clock_differs(trace, setup))
		err = set_clock(trace, wanted_clock(trace, setup), error);
	if (!err && tracer_differs(trace, setup))
		err = tracer_apply(trace, setup, error);
	if (!err)
		probes_remove_unwanted(trace);
	if (trace->owes_reset)
		trace->owes_reset = tracefs_instance_file_clear(trace->instance, "trace");
	if (reading)
		live_resume(reading);
	return err;
}

static int set_cpus(struct trace *trace, const struct cpu_set *cpus, struct error *error)
{
	cpu_set_t mask[MAX_CPUS / CPU_SETSIZE] = { 0 };

	for_each_cpu(cpu, cpus)
		CPU_SET_S(cpu, sizeof(mask), mask);
	if (tracefs_instance_set_affinity_set(trace->instance, mask, sizeof(mask)) < 0)
		return kernel_error(NULL, NULL, error, "trace only those CPUs");
	return 0;
}

/* A new instance has the top level's options, so one that is not wanted has to be turned off. */
static int set_option(struct trace *trace, enum tracefs_option_id id, bool is_wanted,
		      struct error *error)
{
	if (!is_wanted)
		tracefs_option_disable(trace->instance, id);
	else if (tracefs_option_enable(trace->instance, id))
		return kernel_error(NULL, NULL, error, "set the option %s",
				    tracefs_option_name(id));
	return 0;
}

static int set_options(struct trace *trace, const struct setup *setup, struct error *error)
{
	int err = set_option(trace, TRACEFS_OPTION_STACKTRACE, setup->stacks & STACK_KERNEL, error);

	if (err)
		return err;
	err = set_option(trace, TRACEFS_OPTION_USERSTACKTRACE, setup->stacks & STACK_USER, error);
	if (err)
		return err;
	if (setup->copies_markers && !tracefs_file_exists(trace->instance, COPY_MARKERS))
		return fail(
			error, -EINVAL,
			"before Linux 6.17, what is written to trace_marker goes to the top level only: read it outside start/");
	if (setup->cpus && !setup->copies_markers && !trace->scope.has_task_events)
		return set_cpus(trace, setup->cpus, error);
	return 0;
}

static int set_tasks(struct trace *trace, const struct setup *setup, struct error *error)
{
	bool must_restart = tasks_differ(trace, setup);
	int err = tasks_apply(trace, setup, error);

	if (err || !must_restart)
		return err;
	return trace_begin(trace, setup, NULL, error);
}

/* The filters are set before the list is emptied, so that the readers are never let in. */
static int set_filters(struct trace *trace, const struct setup *setup, struct error *error)
{
	int err;

	readers_choose_method(trace, setup);
	err = events_set_filters(trace, setup, error);
	if (err)
		return err;
	readers_update_list(trace, setup);
	return 0;
}

static int start_perf(struct trace *trace, const struct setup *setup, struct instance *reading,
		      struct error *error)
{
	int err = user_stacks_start(trace, setup, reading, error);

	return err ?: sampling_start(trace, setup, reading, error);
}

static int watch_cgroups(const struct setup *setup, struct instance *reading, struct error *error)
{
	return reading && setup->needs_cgroups ?
		       reading->source->ops->watch_cgroups(reading, error) :
		       0;
}

int trace_apply(struct trace *trace, const struct setup *setup, struct instance *reading,
		struct error *error)
{
	int err;

	if (trace->entry->ownership == INSTANCE_FOREIGN)
		return events_apply(trace, setup, error);
	err = sampling_check(setup, error) ?: watch_cgroups(setup, reading, error);
	if (err)
		return err;
	sampling_stop_if_other(trace, setup, reading);
	if (reading && (tasks_differ(trace, setup) || clock_differs(trace, setup)))
		user_stacks_stop(trace, reading);
	events_choose_unseen(trace, setup);
	if (setup->pointees.count)
		trace->scope.has_readings = true;
	pointees_choose_entry(trace, setup);
	err = probes_add(trace, setup, error);
	if (err)
		return err;
	err = user_stacks_choose(trace, setup, wanted_clock(trace, setup) ?: trace->clock, reading,
				 error);
	if (err)
		return err;
	err = set_tasks(trace, setup, error);
	if (err)
		return err;
	/* Their triggers turn tracepoints on, so the lists of tasks and perf's counters come first.
	 */
	err = set_options(trace, setup, error) ?: pointees_add(trace, setup, error);
	if (err)
		return err;
	if (trace->has_begun) {
		err = set_filters(trace, setup, error);
		if (err)
			return err;
	}
	err = events_apply(trace, setup, error);
	if (err)
		return err;
	err = change_drained(trace, setup, reading, error);
	if (err || !trace->has_begun)
		return err;
	return start_perf(trace, setup, reading, error);
}

/* Even if the guard dies with us, the kernel closes free_buffer, and that stops the writing. */
static void stop_at_death(struct trace *trace)
{
	if (trace->free_buffer < 0 &&
	    !tracefs_option_enable(trace->instance, TRACEFS_OPTION_DISABLE_ON_FREE))
		trace->free_buffer = tracefs_instance_file_open(trace->instance, "free_buffer",
								O_WRONLY | O_CLOEXEC);
}

/*
 * A program's write to trace_marker fails if any instance refuses its copy. So this comes once the
 * ring is on, and the ring must stay on, on every CPU, and never be full or freed.
 */
static int copy_markers(struct trace *trace, struct error *error)
{
	int err;

	trace->copies_markers = true;
	err = set_option(trace, TRACEFS_OPTION_OVERWRITE, true, error);
	if (err)
		return err;
	return trace_write(trace, COPY_MARKERS, "1", error);
}

int trace_begin(struct trace *trace, const struct setup *setup, struct instance *reading,
		struct error *error)
{
	/* This starts a thread, which must be there to be left out with the readers. */
	int err = watch_cgroups(setup, reading, error);

	if (err || trace->entry->ownership == INSTANCE_FOREIGN)
		return err;
	err = readers_find(trace, setup, error) ?: set_filters(trace, setup, error);
	if (err)
		return err;
	err = reading ? start_perf(trace, setup, reading, error) : 0;
	if (err)
		return err;
	if (trace->tracer.len)
		readers_leave_out_of_tracer(trace);
	if (trace->entry->ownership == INSTANCE_PRIVATE && !setup->copies_markers)
		stop_at_death(trace);
	trace->has_begun = true;
	/* A task that is born before the switch may be gone soon after it, so this comes twice. */
	err = tasks_note_listed(trace, error);
	if (err)
		return err;
	err = trace_write(trace, "tracing_on", "1", error);
	if (err)
		return err;
	err = tasks_note_listed(trace, error);
	return err || !setup->copies_markers ? err : copy_markers(trace, error);
}
