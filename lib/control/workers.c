// SPDX-License-Identifier: LGPL-2.1-or-later
#include "control/workers.h"

#include "base/process.h"
#include "source/event_pattern.h"

/* Each round finds only the tasks forked during the last, so a third is seldom needed. */
#define MAX_ROUNDS 8

/* Looking for workers may take one part in this many of the time. */
#define SEARCH_SHARE 100
#define LEAST_SEARCH_INTERVAL (50 * MSEC)

static bool is_among(const struct wanted_event *event, const char *const *patterns)
{
	while (*patterns && !event_pattern_matches(*patterns, event->system, event->name))
		patterns++;
	return *patterns;
}

/* A worker never runs in user space, so it makes no system call and meets no uprobe. */
bool workers_matter(const struct setup *setup)
{
	static const char *const of_programs[] = { "syscalls:*", "raw_syscalls:*",
						   "task:task_newtask", "sched:sched_process_*",
						   NULL };

	if (setup->needs_every_task || !(setup->followed.count || setup->processes.count))
		return false;
	array_for_each(event, &setup->events)
		if (!is_among(event, of_programs))
			return true;
	return setup_has_kprobes(setup) || setup->functions.count;
}

/* Any system of events but these may be that of a file system, a protocol or a driver. */
static bool is_of_io(const struct setup *setup)
{
	static const char *const general[] = {
		"syscalls:*",	"raw_syscalls:*", "task:*", "sched:*",	     "signal:*", "kmem:*",
		"exceptions:*", "timer:*",	  "irq:*",  "irq_vectors:*", NULL
	};

	array_for_each(event, &setup->events)
		if (!is_among(event, general))
			return true;
	return setup_has_kprobes(setup);
}

/*
 * Under exclusion, other processes' new workers get through too, and the reader tells them from
 * ours by task_newtask, which it needs from every CPU. That does not work for a switch or a
 * wake-up, which has two tasks, or for the tracers, which have a list of their own.
 */
bool workers_allow_exclusion(const struct trace *trace, const struct setup *setup)
{
	static const char *const of_two_tasks[] = { "sched:sched_switch", "sched:sched_wak*",
						    NULL };
	char name[PROCESS_NAME_SIZE];

	if (!trace->scope.is_started || !workers_matter(setup) || !is_of_io(setup) || setup->cpus ||
	    setup->functions.count)
		return false;
	array_for_each(event, &setup->events)
		if (is_among(event, of_two_tasks))
			return false;
	/* A task that /proc hides from us would count as followed. */
	return in_root_pid_namespace() && process_name(KTHREADD, name);
}

void workers_note_followed(struct trace *trace)
{
	if (trace->scope.followed)
		trace_mark_pids(trace, FUNCTION_PID_FILE, trace->scope.followed);
}

/*
 * An unlisted task needs no entry if it has exited, or if it is a worker: those never stop coming.
 */
static bool needs_excluding(pid_t pid)
{
	char name[PROCESS_NAME_SIZE];

	return process_name(pid, name) && !is_name_of_worker(name);
}

/* The lists are read after /proc, so that they have every child that it showed. */
static int list_others(struct trace *trace, bool is_first, struct pid_list *others)
{
	auto_free struct pid_set *excluded = calloc(1, sizeof(*excluded));
	auto_array struct pid_list processes = { 0 };
	int err = excluded ? process_list_all(&processes) : -ENOMEM;
	size_t kept = 0;

	if (err)
		return err;
	workers_note_followed(trace);
	array_for_each(pid, &processes)
		if (!pid_set_has(trace->scope.followed, *pid) &&
		    is_shortage(process_list_threads(*pid, others)))
			return -ENOMEM;
	/* The idle tasks are not in /proc. */
	if (is_first)
		return array_add(others, 0) ? 0 : -ENOMEM;
	trace_mark_pids(trace, UNWANTED_PID_FILE, excluded);
	array_for_each(pid, others)
		if (!pid_set_has(excluded, *pid) && needs_excluding(*pid))
			others->items[kept++] = *pid;
	others->count = kept;
	return 0;
}

/*
 * A task that ends just before it is listed stays in the list, and hides the next task with its
 * pid. The kernel cannot take out one pid, and a new list would have the same race.
 */
static int note_stale_pids(struct trace *trace, struct error *error)
{
	auto_array struct pid_list listed = { 0 };

	trace_read_pids(trace, UNWANTED_PID_FILE, &listed);
	array_for_each(pid, &listed)
		if (*pid && !process_exists(*pid) && !array_add(&trace->scope.stale_pids, *pid))
			return fail_no_memory(error);
	return 0;
}

int workers_exclude_others(struct trace *trace, struct error *error)
{
	int err;

	trace->scope.followed = calloc(1, sizeof(*trace->scope.followed));
	if (!trace->scope.followed)
		return fail_no_memory(error);
	err = trace_write(trace, "options/event-fork", "1", error);
	for (int round = 0; !err && round < MAX_ROUNDS; round++) {
		auto_array struct pid_list others = { 0 };

		err = list_others(trace, !round, &others);
		if (err)
			return fail_errno(error, err, "cannot list the tasks to leave out");
		if (!others.count)
			return note_stale_pids(trace, error);
		err = trace_append_pids(trace, UNWANTED_PID_FILE, &others, error);
	}
	return err ?: fail(error, -EBUSY, "tasks are being made too fast to leave them all out");
}

static void list_unlisted_workers(struct trace *trace, struct pid_list *workers)
{
	auto_free struct pid_set *is_listed = calloc(1, sizeof(*is_listed));
	auto_free struct pid_set *is_seen = calloc(1, sizeof(*is_seen));
	auto_array struct pid_list listed = { 0 }, threads = { 0 };
	char name[PROCESS_NAME_SIZE];

	if (!is_listed || !is_seen)
		return;
	trace_read_pids(trace, EVENT_PID_FILE, &listed);
	array_for_each(pid, &listed)
		pid_set_put(is_listed, *pid, true);
	array_for_each(pid, &listed) {
		threads.count = 0;
		if (!pid_set_has(is_seen, *pid))
			process_list_threads(*pid, &threads);
		array_for_each(thread, &threads) {
			pid_set_put(is_seen, *thread, true);
			if (!pid_set_has(is_listed, *thread) && process_name(*thread, name) &&
			    is_name_of_worker(name) && !array_add(workers, *thread))
				return;
		}
	}
}

void workers_adopt(struct trace *trace)
{
	auto_array struct pid_list workers = { 0 };
	uint64_t cpu_start = read_clock(CLOCK_THREAD_CPUTIME_ID);

	if (monotonic_now() < trace->next_search)
		return;
	list_unlisted_workers(trace, &workers);
	trace->next_search = monotonic_now() +
			     MAX(LEAST_SEARCH_INTERVAL,
				 SEARCH_SHARE * (read_clock(CLOCK_THREAD_CPUTIME_ID) - cpu_start));
	if (!workers.count)
		return;
	scope_tell_of_late_workers(trace->log);
	if (trace->tracer.len)
		trace_append_pids(trace, FUNCTION_PID_FILE, &workers, NULL);
	trace_append_pids(trace, EVENT_PID_FILE, &workers, NULL);
}
