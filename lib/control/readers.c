// SPDX-License-Identifier: LGPL-2.1-or-later
#include "control/readers.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/parse.h"
#include "base/process.h"
#include "decode/record.h"
#include "source/event_pattern.h"

/* A filter must fit in a page, with two such tests. The reader drops what the kernel lets by. */
#define MAX_TEST_SIZE 1500

/* The names of about a thousand functions. */
#define FEW_FUNCTIONS_SIZE (20 * KIB)

static int add_reader(struct pid_list *processes, pid_t task, int fd, bool with_terminal)
{
	if (!pid_list_add(processes, process_of_thread(task, 0) ?: task))
		return -ENOMEM;
	return fd < 0 ? 0 : process_list_downstream(task, fd, with_terminal, processes);
}

int readers_list_processes(const struct setup *setup, struct pid_list *processes)
{
	if (!pid_list_add(processes, pid_to_root(getpid())))
		return -ENOMEM;
	for (size_t i = 0; setup->followed.count && i < setup->mount_readers.count; i++) {
		int err = add_reader(processes, setup->mount_readers.items[i], STDOUT_FILENO, true);

		if (err)
			return err;
	}
	if (!setup->reader)
		return 0;
	/* A file that ends is written after its trace, so the terminal is no cause of events. */
	if (setup->reader_fd < 0 && setup->followed.count)
		return add_reader(processes, setup->reader, STDOUT_FILENO, false);
	return add_reader(processes, setup->reader, setup->reader_fd, true);
}

static int list_threads(const struct setup *setup, struct pid_list *threads)
{
	auto_array struct pid_list processes = { 0 };
	int err = readers_list_processes(setup, &processes);

	array_for_each(pid, &processes)
		if (process_list_threads(*pid, threads) == -ENOMEM)
			err = -ENOMEM;
	return err;
}

int readers_find(struct trace *trace, const struct setup *setup, struct error *error)
{
	struct scope *scope = &trace->scope;

	trace->readers.count = 0;
	if (trace->entry->ownership != INSTANCE_PRIVATE || setup_names_tasks(setup))
		return 0;
	if (!root_pids_are_known()) {
		if (scope->is_started)
			error_log_add(
				trace->log,
				"the root pid namespace's pids are unknown, so a trace cannot leave out its own reader");
		return 0;
	}
	if (list_threads(setup, &trace->readers) == -ENOMEM ||
	    (scope->is_started && !(scope->left_out = calloc(1, sizeof(*scope->left_out)))))
		return fail_no_memory(error);
	for (size_t i = 0; scope->left_out && i < trace->readers.count; i++)
		pid_set_put(scope->left_out, trace->readers.items[i], true);
	return 0;
}

/* The field that has the second task of a switch or a wake-up. NULL for any other event. */
static const char *other_task_field(const struct wanted_event *event)
{
	if (strcmp(event->system, "sched") != 0)
		return NULL;
	if (!strcmp(event->name, "sched_switch"))
		return "next_pid";
	if (!strcmp(event->name, "sched_waking") || skip_prefix(event->name, "sched_wakeup"))
		return "pid";
	return NULL;
}

/*
 * Whether the list of unwanted pids could drop @event in an interrupt. It never drops the wake-up
 * of another task, whichever task the interrupt has landed on.
 */
static bool list_may_lose(const struct wanted_event *event)
{
	static const char *const of_tasks[] = { "syscalls:*", "raw_syscalls:*", "task:*",
						"sched:sched_process_*" };

	for (size_t i = 0; i < ARRAY_SIZE(of_tasks); i++)
		if (event_pattern_matches(of_tasks[i], event->system, event->name))
			return false;
	return !other_task_field(event);
}

static bool needs_filters(const struct setup *setup)
{
	array_for_each(event, &setup->events)
		if (list_may_lose(event))
			return true;
	return setup_has_kprobes(setup);
}

/* A process's threads mostly have consecutive pids, and the kernel tries each term in turn. */
static void print_is_not_listed(const struct pid_list *pids, const char *field, struct buf *out)
{
	size_t start = out->len;

	for (size_t i = 0; i < pids->count && out->len - start < MAX_TEST_SIZE; i++) {
		int32_t first = pids->items[i], last = first;

		buf_add_str(out, i ? "&&" : "(");
		while (i + 1 < pids->count && pids->items[i + 1] == last + 1)
			last = pids->items[++i];
		if (first == last)
			buf_printf(out, "%s!=%d", field, first);
		else
			buf_printf(out, "(%s<%d||%s>%d)", field, first, field, last);
	}
	buf_add_char(out, ')');
}

void readers_print_filter(const struct trace *trace, const struct wanted_event *event,
			  struct buf *out)
{
	const char *other = other_task_field(event);

	if (!trace->filters_readers || !trace->readers.count)
		return;
	print_is_not_listed(&trace->readers, "common_pid", out);
	buf_add_str(out, "||");
	if (other)
		print_is_not_listed(&trace->readers, other, out);
	else
		buf_printf(out, "common_flags&%d", FLAGS_OF_INTERRUPTS);
}

static bool may_leave_out(const struct trace *trace, const struct setup *setup)
{
	return trace->readers.count && !setup->needs_every_task;
}

void readers_choose_method(struct trace *trace, const struct setup *setup)
{
	trace->filters_readers =
		may_leave_out(trace, setup) && (trace->filters_readers || needs_filters(setup));
}

void readers_update_list(struct trace *trace, const struct setup *setup)
{
	/* Kernels before 5.7 lack the file. That is no error: a reader drops these tasks anyway. */
	if (may_leave_out(trace, setup) && !trace->filters_readers && !trace->lists_readers)
		trace->lists_readers =
			!trace_append_pids(trace, UNWANTED_PID_FILE, &trace->readers, NULL);
	if (trace->filters_readers && trace->lists_readers)
		trace->lists_readers =
			tracefs_instance_file_clear(trace->instance, UNWANTED_PID_FILE);
}

/* An empty set_ftrace_filter reads as a comment, and means every function. */
static bool traces_few_functions(struct trace *trace)
{
	auto_close int fd = tracefs_instance_file_open(trace->instance, "set_ftrace_filter",
						       O_RDONLY | O_CLOEXEC);
	auto_buf struct buf names = { 0 };

	return fd >= 0 && !file_read_fd(fd, FEW_FUNCTIONS_SIZE, &names) && *names.data != '#';
}

/*
 * A tracer takes no filter, so to keep the interrupts it must record the readers too, who then drop
 * their own calls. With many functions those calls would fill the ring, so the list is used after
 * all.
 */
void readers_leave_out_of_tracer(struct trace *trace)
{
	if (!trace->scope.left_out || !traces_few_functions(trace))
		trace_append_pids(trace, "set_ftrace_notrace_pid", &trace->readers, NULL);
}
