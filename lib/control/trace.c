// SPDX-License-Identifier: LGPL-2.1-or-later
#include "control/trace.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>

#include "control/leftovers.h"
#include "source/event_pattern.h"
#include "source/live/live.h"
#include "source/live/tracefs.h"

#define COPY_MARKERS "options/copy_trace_marker"

/* How many traces can have one pid, each from a pid namespace of its own. */
#define MAX_NAMESAKES 4096
/* The probes of an instance that the user named have a number that no private instance has. */
#define FIRST_NUMBER_OF_NAMED (UINT_MAX - MAX_NAMESAKES)

static void name_entry(struct journal_entry *entry, const char *name, unsigned int number)
{
	snprintf(entry->group_prefix, sizeof(entry->group_prefix), OWN_GROUP_PREFIX "%d_%u_",
		 getpid(), number);
	if (name)
		snprintf(entry->instance, sizeof(entry->instance), "%s", name);
	else if (number)
		snprintf(entry->instance, sizeof(entry->instance), OWN_INSTANCE_PREFIX "%d.%u",
			 getpid(), number);
	else
		snprintf(entry->instance, sizeof(entry->instance), OWN_INSTANCE_PREFIX "%d",
			 getpid());
	entry->has_triggers = false;
}

/* An earlier process with our pid may have left one. It stays if somebody has it open. */
static bool make_room(const struct journal_entry *entry)
{
	struct tracefs_instance *instance = tracefs_instance_alloc(NULL, entry->instance);
	bool is_free = !instance || !tracefs_instance_destroy(instance);

	if (instance && is_free)
		remove_probe_groups(entry->group_prefix);
	tracefs_instance_free(instance);
	return is_free;
}

/* Gives -EEXIST if somebody else has it, as from another pid namespace. */
static int take_name(struct trace *trace, struct journal_entry *entry, const char *name,
		     unsigned int number)
{
	int err;

	trace->lease = (struct lease){ getpid(), number };
	err = lease_take(trace->leases, trace->lease);
	if (err)
		return err;
	name_entry(entry, name, number);
	if (name || make_room(entry))
		return 0;
	lease_drop(trace->leases, trace->lease);
	return -EEXIST;
}

/* Only a mount's private instance must have its pid for a name. The others take the next number. */
static int find_name(struct trace *trace, struct journal_entry *entry, const char *name,
		     unsigned int number, struct error *error)
{
	unsigned int first = name ? FIRST_NUMBER_OF_NAMED : number,
		     count = first ? MAX_NAMESAKES : 1;
	int err = -EEXIST;

	for (unsigned int i = 0; i < count && err == -EEXIST; i++)
		err = take_name(trace, entry, name, first + i);
	if (err == -EEXIST)
		return fail(error, err,
			    "instance " OWN_INSTANCE_PREFIX
			    "%d is in use, as by a process in another pid namespace",
			    getpid());
	errno = -err;
	return err ? kernel_error(NULL, NULL, error, "create an instance") : 0;
}

static void prepare_private(struct trace *trace)
{
	/* Even if the guard dies with us, the kernel closes this file, and that stops the writing.
	 */
	if (!tracefs_option_enable(trace->instance, TRACEFS_OPTION_DISABLE_ON_FREE))
		trace->free_buffer = tracefs_instance_file_open(trace->instance, "free_buffer",
								O_WRONLY | O_CLOEXEC);
	tracefs_option_enable(trace->instance, TRACEFS_OPTION_RECORD_TGID);
}

int trace_open(struct trace *trace, const struct guard *guard, const char *name,
	       unsigned int number, struct error *error)
{
	struct journal *journal = guard->journal;
	struct journal_entry *entry = journal->entries;
	bool is_new;
	int err;

	trace->journal = journal;
	trace->leases = guard->leases;
	trace->free_buffer = -1;
	trace->scope.is_started = number;
	while (entry < journal->entries + JOURNAL_SIZE && entry->ownership)
		entry++;
	if (entry == journal->entries + JOURNAL_SIZE)
		return fail(error, -EBUSY,
			    "other programs hold the instances of earlier traces open: end them");
	err = find_name(trace, entry, name, number, error);
	if (err)
		return err;
	trace->entry = entry;
	entry->ownership = name ? INSTANCE_FOREIGN : INSTANCE_PRIVATE;
	is_new = guard_make_instance(guard, entry);
	trace->instance = tracefs_instance_create(entry->instance);
	if (!trace->instance)
		return kernel_error(NULL, NULL, error, "create instance %s", entry->instance);
	if (name && (is_new || tracefs_instance_is_new(trace->instance)))
		entry->ownership = INSTANCE_NAMED;
	if (!name)
		prepare_private(trace);
	return entry->ownership == INSTANCE_FOREIGN ? 0 :
						      trace_write(trace, "tracing_on", "0", error);
}

/* A write under way can fail while the ring is freed, so this waits for an RCU grace period. */
static void stop_copying_markers(struct trace *trace)
{
	tracefs_instance_file_write(trace->instance, COPY_MARKERS, "0");
	syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0);
}

bool trace_close(struct trace *trace)
{
	if (!trace->entry)
		return true;
	if (trace->copies_markers)
		stop_copying_markers(trace);
	if (trace->free_buffer >= 0)
		close(take_fd(&trace->free_buffer));
	if (!leftovers_undo(trace->journal, trace->entry, true))
		return false;
	take_ptr(trace->entry)->ownership = INSTANCE_NONE;
	lease_drop(trace->leases, trace->lease);
	return true;
}

void trace_deinit(struct trace *trace)
{
	array_for_each(probe, &trace->probes)
		free(probe->definition);
	array_deinit(&trace->probes);
	buf_deinit(&trace->events);
	buf_deinit(&trace->tracer);
	array_deinit(&trace->readers);
	array_deinit(&trace->followed);
	array_deinit(&trace->last_listed);
	array_deinit(&trace->scope.tasks);
	array_deinit(&trace->scope.stale_pids);
	free(trace->scope.left_out);
	free(trace->scope.graph_roots);
	free(trace->scope.followed);
	tracefs_instance_free(trace->instance);
}

static bool clock_differs(const struct trace *trace, const struct setup *setup)
{
	return setup->clock && strcmp(setup->clock, trace->clock) != 0;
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

/* What would cost the ring its events, or make nonsense of them, and so waits until it is drained.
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
		err = set_clock(trace, setup->clock, error);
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
	int err =
		set_option(trace, TRACEFS_OPTION_STACKTRACE, setup->stacks & STACK_KERNEL, error) ?:
			set_option(trace, TRACEFS_OPTION_USERSTACKTRACE, setup->stacks & STACK_USER,
				   error);

	if (err || !setup->copies_markers)
		return err;
	if (!tracefs_file_exists(trace->instance, COPY_MARKERS))
		return fail(
			error, -EINVAL,
			"before Linux 6.17, what is written to trace_marker goes to the top level only: read it outside start/");
	return 0;
}

int trace_apply(struct trace *trace, const struct setup *setup, struct instance *reading,
		struct error *error)
{
	int err;

	if (trace->entry->ownership == INSTANCE_FOREIGN)
		return events_apply(trace, setup, error);
	err = probes_add(trace, setup, error)	       ?:
		      tasks_apply(trace, setup, error) ?:
							 set_options(trace, setup, error);
	if (!err && setup->cpus && !setup->copies_markers)
		err = set_cpus(trace, setup->cpus, error);
	if (!err && trace->has_begun)
		err = readers_leave_out(trace, setup, error);
	return err					 ?:
		       events_apply(trace, setup, error) ?:
		       change_drained(trace, setup, reading, error);
}

/*
 * A program's write to trace_marker fails if any instance refuses its copy. So this comes once the
 * ring is on, and the ring must stay on, on every CPU, and never be full.
 */
static int copy_markers(struct trace *trace, struct error *error)
{
	tracefs_option_disable(trace->instance, TRACEFS_OPTION_DISABLE_ON_FREE);
	trace->copies_markers = true;
	return set_option(trace, TRACEFS_OPTION_OVERWRITE, true, error) ?:
		       trace_write(trace, COPY_MARKERS, "1", error);
}

int trace_begin(struct trace *trace, const struct setup *setup, struct error *error)
{
	int err;

	if (trace->entry->ownership == INSTANCE_FOREIGN)
		return 0;
	err = readers_find(trace, setup, error) ?: readers_leave_out(trace, setup, error);
	if (err)
		return err;
	if (trace->tracer.len)
		readers_leave_out_of_tracer(trace);
	trace->has_begun = true;
	err = trace_write(trace, "tracing_on", "1", error);
	workers_note_followed(trace);
	return err || !setup->copies_markers ? err : copy_markers(trace, error);
}
