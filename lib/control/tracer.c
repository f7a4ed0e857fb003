// SPDX-License-Identifier: LGPL-2.1-or-later
/* The function and function_graph tracers. */
#include "control/trace.h"

#define FILTER_FILE "set_ftrace_filter"

/* A stack takes microseconds, and some functions are called more often than that. */
#define MAX_FUNCTIONS_WITH_STACKS 64

static void describe(const struct setup *setup, struct buf *out)
{
	array_for_each(glob, &setup->functions)
		buf_printf(out, "%d %u %s\n", setup->is_graph, setup->stacks & STACK_KERNEL, *glob);
}

bool tracer_differs(const struct trace *trace, const struct setup *setup)
{
	auto_buf struct buf wanted = { 0 };

	describe(setup, &wanted);
	return wanted.len != trace->tracer.len ||
	       (wanted.len && memcmp(wanted.data, trace->tracer.data, wanted.len) != 0);
}

/* The filter stays: to empty it under a tracer that will not stop would trace every function. */
void tracer_clear(struct tracefs_instance *instance)
{
	auto_free char *lines = tracefs_instance_file_read(instance, FILTER_FILE, NULL);
	char command[NAME_MAX + sizeof("!:" STACK_TRIGGER)];

	tracefs_tracer_clear(instance);
	for (char *rest = lines; rest;) {
		const char *line = strsep(&rest, "\n");

		snprintf(command, sizeof(command), "!%.*s:" STACK_TRIGGER,
			 (int)MIN(strcspn(line, " :"), NAME_MAX), line);
		if (strstr(line, ":" STACK_TRIGGER))
			tracefs_instance_file_append(instance, FILTER_FILE, command);
	}
}

static int check_available(struct trace *trace, const char *tracer, struct error *error)
{
	auto_free char *directory = tracefs_instance_get_dir(trace->instance);

	if (directory && tracefs_tracer_available(directory, tracer))
		return 0;
	if (tracefs_tracer_available(NULL, tracer))
		return fail(
			error, -EINVAL,
			"this kernel runs %s only at the top level, which is not ours to change: write function=, or use Linux 6.11 or later",
			tracer);
	return fail(error, -EINVAL, "this kernel has no %s tracer", tracer);
}

static int set_filter(struct trace *trace, const struct setup *setup, struct error *error)
{
	array_for_each(glob, &setup->functions) {
		if (!tracefs_function_filter(trace->instance, *glob, NULL,
					     glob == setup->functions.items ? TRACEFS_FL_RESET : 0))
			continue;
		if (errno == EINVAL)
			return fail(
				error, -EINVAL,
				"no function matches '%s': see available_filter_functions in tracefs",
				*glob);
		return kernel_error(NULL, NULL, error, "trace %s", *glob);
	}
	return 0;
}

/* With no function, it says "#### all functions enabled ####". */
static size_t count_functions(struct trace *trace)
{
	auto_free char *lines = tracefs_instance_file_read(trace->instance, FILTER_FILE, NULL);
	size_t count = 0;

	for (const char *at = lines; at && (at = strchr(at, '\n')); at++)
		count++;
	return count && *lines != '#' ? count : SIZE_MAX;
}

/*
 * Most kernels share the option func_stack_trace among all instances, so each function gets a
 * trigger instead. What is attached last runs first, which puts each stack after its record.
 */
static int add_stacks(struct trace *trace, const struct setup *setup, struct error *error)
{
	auto_buf struct buf command = { 0 };
	size_t count = count_functions(trace);
	int err = 0;

	if (count > MAX_FUNCTIONS_WITH_STACKS)
		return fail(
			error, -EINVAL,
			"the stacks of %zu functions could bring the machine to a halt: name no more than %d",
			count, MAX_FUNCTIONS_WITH_STACKS);
	array_for_each(glob, &setup->functions) {
		buf_clear(&command);
		buf_printf(&command, "%s:" STACK_TRIGGER "\n", *glob);
		err = err ?:
			      buf_string(&command) ?
			      trace_append(trace, FILTER_FILE, command.data, error) :
			      fail_no_memory(error);
	}
	return err;
}

int tracer_apply(struct trace *trace, const struct setup *setup, struct error *error)
{
	const char *tracer = setup->is_graph ? "function_graph" : "function";
	int err = setup->functions.count ? check_available(trace, tracer, error) : 0;

	if (!err && trace->tracer.len)
		err = trace_write(trace, "current_tracer", "nop", error);
	if (err)
		return err;
	if (trace->tracer.len)
		tracer_clear(trace->instance);
	buf_clear(&trace->tracer);
	if (!setup->functions.count)
		return 0;
	/* From here on there may be something to clear, though it is like no setup. */
	buf_add_char(&trace->tracer, '?');
	err = set_filter(trace, setup, error) ?: tasks_limit_tracer(trace, error);
	if (!err && setup->stacks & STACK_KERNEL)
		err = add_stacks(trace, setup, error);
	err = err ?: trace_write(trace, "current_tracer", tracer, error);
	if (!err) {
		buf_clear(&trace->tracer);
		describe(setup, &trace->tracer);
	}
	return err;
}
