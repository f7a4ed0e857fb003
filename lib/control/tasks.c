// SPDX-License-Identifier: LGPL-2.1-or-later
#include "control/tasks.h"

#include <fcntl.h>

#include "base/parse.h"
#include "base/process.h"
#include "control/workers.h"
#include "source/live/tracefs.h"

/* A list of pids, and the option that has the kernel add their children to it. */
struct pid_file {
	const char *name;
	const char *fork_option;
};

static const struct pid_file for_events = { EVENT_PID_FILE, "options/event-fork" };
static const struct pid_file for_functions = { FUNCTION_PID_FILE, "options/function-fork" };

static int list_threads(const struct pid_list *processes, struct pid_list *threads,
			struct error *error)
{
	array_for_each(pid, processes) {
		int err = process_list_threads(*pid, threads);

		if (err)
			return fail_errno(error, err, "cannot trace process %d", *pid);
	}
	return 0;
}

/*
 * A thread that starts before its parent is in the file is added neither by us nor by the kernel.
 * So this lists the threads again until it finds no new one.
 */
static int add_processes(struct trace *trace, const struct pid_file *file,
			 const struct pid_list *processes, struct pid_list *added,
			 struct error *error)
{
	int err = trace_write(trace, file->fork_option, "1", error);

	if (err)
		return err;
	err = list_threads(processes, added, error);
	if (err)
		return err;
	err = trace_append_pids(trace, file->name, added, error);

	for (size_t count = 1; !err && count;) {
		auto_array struct pid_list threads = { 0 };
		auto_array struct pid_list listed = { 0 };

		list_threads(processes, &threads, NULL);
		trace_read_pids(trace, file->name, &listed);
		count = 0;
		array_for_each(thread, &threads) {
			if (pid_list_has(added, *thread))
				continue;
			if (!array_add(added, *thread))
				return fail_no_memory(error);
			if (!pid_list_has(&listed, *thread))
				threads.items[count++] = *thread;
		}
		threads.count = count;
		err = trace_append_pids(trace, file->name, &threads, error);
	}
	return err;
}

/* An empty file means every task, so the tasks that have gone are written too. */
int tasks_limit_tracer(struct trace *trace, struct error *error)
{
	auto_array struct pid_list wanted = { 0 };
	bool has_children = tracefs_option_is_enabled(trace->instance, TRACEFS_OPTION_EVENT_FORK);
	int err;

	if (trace->followed_file == for_functions.name)
		return 0;
	trace_read_pids(trace, for_events.name, &wanted);
	err = trace_write(trace, for_functions.fork_option, has_children ? "1" : "0", error);
	if (err)
		return err;
	err = trace_append_pids(trace, for_functions.name,
				wanted.count ? &wanted : &trace->followed, error);
	if (err)
		return err;
	return trace_append_pids(trace, "set_ftrace_notrace_pid", &trace->readers, error);
}

static size_t count_common(const struct pid_list *a, const struct pid_list *b)
{
	size_t count = 0;

	array_for_each(pid, a)
		count += pid_list_has(b, *pid);
	return count;
}

static void clear_pid_files(struct trace *trace)
{
	static const char *const files[] = { EVENT_PID_FILE, FUNCTION_PID_FILE, UNWANTED_PID_FILE,
					     "set_ftrace_notrace_pid" };

	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		tracefs_instance_file_clear(trace->instance, files[i]);
	tracefs_option_disable(trace->instance, TRACEFS_OPTION_EVENT_FORK);
	trace->lists_readers = false;
	trace->readers.count = 0;
	trace->followed.count = 0;
	trace->followed_file = NULL;
}

/* Without a function tracer, the kernel has no other list to keep track of children in. */
static bool can_list_for_functions(struct trace *trace)
{
	auto_close int fd = tracefs_instance_file_open(trace->instance, for_functions.name,
						       O_WRONLY | O_APPEND | O_CLOEXEC);

	return fd >= 0;
}

/* Limits the events to @processes, with their threads and their future children. */
static int limit_events(struct trace *trace, const struct setup *setup,
			const struct pid_list *processes, struct pid_list *threads,
			struct error *error)
{
	int err;

	if (!workers_allow_exclusion(trace, setup) || !can_list_for_functions(trace))
		return add_processes(trace, &for_events, processes, threads, error);
	err = add_processes(trace, &for_functions, processes, threads, error);
	if (err)
		return err;
	return workers_exclude_others(trace, error);
}

/* Where every task's events are needed, set_ftrace_pid still keeps track of the children. */
static int follow(struct trace *trace, const struct setup *setup, struct pid_list *threads,
		  struct error *error)
{
	int err;

	if (!in_root_pid_namespace())
		return fail(
			error, -EINVAL,
			"the kernel traces by the pids of the root pid namespace, so nothing can be followed from this one");
	array_for_each(pid, &setup->followed)
		if (!pid_list_add(&trace->followed, *pid))
			return fail_no_memory(error);
	if (!setup->needs_every_task) {
		err = limit_events(trace, setup, &setup->followed, threads, error);
		trace->followed_file = trace->scope.followed ? for_functions.name : for_events.name;
		return err;
	}
	trace->followed_file = for_functions.name;
	err = add_processes(trace, &for_functions, &setup->followed, threads, error);
	if (err == -EPERM || err == -EACCES || err == -ENOENT)
		return fail(
			error, err,
			"these spans take every task's events, so following needs set_ftrace_pid, which cannot be written here: write tgid=PID and for= instead");
	return err;
}

static int choose_tasks(struct trace *trace, const struct setup *setup, struct error *error)
{
	auto_array struct pid_list tasks = { 0 };
	int err = 0;

	if (setup->followed.count) {
		err = follow(trace, setup, &tasks, error);
	} else if (setup->processes.count) {
		if (!setup->needs_every_task && in_root_pid_namespace())
			err = limit_events(trace, setup, &setup->processes, &tasks, error);
	} else if (setup->tasks.count) {
		for (size_t i = 0; !setup->needs_every_task && i < setup->tasks.count; i++)
			err = array_add(&tasks, setup->tasks.items[i]) ? err :
									 fail_no_memory(error);
		err = err ?: trace_append_pids(trace, for_events.name, &tasks, error);
	}
	if (setup->needs_task_list)
		SWAP(trace->scope.tasks, tasks);
	return err;
}

/*
 * A pid can be removed only by emptying the list, and an empty list means every task. So tracing is
 * turned off for the change.
 */
static int change_tasks(struct trace *trace, const struct setup *setup, struct error *error)
{
	auto_array struct pid_list threads = { 0 };
	bool loses_events = !setup->followed.count || !trace->followed.count ||
			    count_common(&trace->followed, &setup->followed);
	int err = list_threads(&setup->followed, &threads, error);

	if (err)
		return err;
	err = trace_write(trace, "tracing_on", "0", error);
	if (err)
		return err;
	clear_pid_files(trace);
	err = choose_tasks(trace, setup, error);
	if (!err && trace->tracer.len)
		err = tasks_limit_tracer(trace, error);
	trace->owes_reset |= loses_events;
	trace->last_listed.count = 0;
	trace->live_task = 0;
	trace->scope.has_ended = false;
	return err;
}

bool tasks_differ(const struct trace *trace, const struct setup *setup)
{
	return trace->has_tasks &&
	       (trace->followed.count != setup->followed.count ||
		count_common(&trace->followed, &setup->followed) != setup->followed.count);
}

static bool records_births(const struct setup *setup)
{
	array_for_each(event, &setup->events)
		if (!strcmp(event->system, BIRTH_SYSTEM) && !strcmp(event->name, BIRTH_NAME))
			return true;
	return false;
}

int tasks_apply(struct trace *trace, const struct setup *setup, struct error *error)
{
	bool has_workers = workers_matter(setup) && in_root_pid_namespace();
	int err = 0;

	if (!trace->has_tasks)
		err = choose_tasks(trace, setup, error);
	else if (tasks_differ(trace, setup))
		err = change_tasks(trace, setup, error);
	trace->has_tasks = true;
	trace->adopts_workers = has_workers && !trace->scope.followed;
	if (has_workers && trace->scope.is_started) {
		trace->scope.is_late_for_workers = trace->adopts_workers;
		trace->scope.hides_births = !records_births(setup);
	}
	return err;
}

/* A task may fork and exit between our reading the list and looking at it, so it is read twice. */
void tasks_check_end(struct trace *trace)
{
	auto_array struct pid_list listed = { 0 };
	bool has_new_tasks;

	if (trace->live_task && process_is_alive(trace->live_task))
		return;
	trace_read_pids(trace, trace->followed_file, &listed);
	has_new_tasks =
		trace->live_task || count_common(&listed, &trace->last_listed) < listed.count;
	trace->live_task = 0;
	array_for_each(pid, &listed)
		if (!trace->live_task && process_is_alive(*pid))
			trace->live_task = *pid;
	SWAP(trace->last_listed, listed);
	trace->scope.has_ended = !trace->live_task && !has_new_tasks;
}
