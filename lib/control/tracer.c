// SPDX-License-Identifier: LGPL-2.1-or-later
#include "control/tracer.h"

#include <ctype.h>
#include <fcntl.h>

#include "base/file.h"
#include "control/copies.h"
#include "control/kernel_error.h"
#include "control/leftovers.h"
#include "control/tasks.h"

/*
 * One glob covers .isra.N, .constprop.N, .lto_priv.N and .llvm.N, since each glob costs the kernel
 * a slow search.
 */
#define CLONE_SUFFIXES ".[icl][slot][rnov]*"
#define PART_SUFFIXES ".part.*"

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

static bool is_ftrace_off(void)
{
	auto_close int fd = open("/proc/sys/kernel/ftrace_enabled", O_RDONLY | O_CLOEXEC);
	char state;

	return fd >= 0 && file_read_at(fd, &state, 1, 0) == 1 && state == '0';
}

static int check_available(struct trace *trace, const char *tracer, struct error *error)
{
	auto_free char *directory = tracefs_instance_get_dir(trace->instance);

	if (is_ftrace_off())
		return fail(error, -EINVAL,
			    "the sysctl kernel.ftrace_enabled is 0, so no function can be traced");
	if (directory && tracefs_tracer_available(directory, tracer))
		return 0;
	if (tracefs_tracer_available(NULL, tracer))
		return fail(
			error, -EINVAL,
			"this kernel runs %s only at the top level, which is not ours to change: write function=, or use Linux 6.11 or later",
			tracer);
	return fail(error, -EINVAL, "this kernel has no %s tracer", tracer);
}

/*
 * Adds the functions that @glob and @suffix match, and notes the pattern as a line of @patterns.
 * Returns 1 if there are any. The kernel does the matching, for libtracefs knows no "?".
 */
static int add_pattern(struct trace *trace, const char *glob, const char *suffix,
		       struct buf *patterns, struct error *error)
{
	size_t start = patterns->len;

	buf_printf(patterns, "%s%s\n", glob, suffix);
	if (!buf_string(patterns))
		return fail_no_memory(error);
	if (tracefs_instance_file_append(trace->instance, FUNCTION_FILTER_FILE,
					 patterns->data + start) >= 0)
		return 1;
	patterns->len = start;
	return errno == EINVAL ? 0 : kernel_error(NULL, NULL, error, "trace %s", glob);
}

/*
 * A name stands for the function's clones too, and for its parts if there is nothing else: see
 * copies.h.
 */
static int add_glob(struct trace *trace, const char *glob, struct buf *patterns,
		    struct error *error)
{
	size_t start = patterns->len;
	bool has_any_ending = glob[strlen(glob) - 1] == '*';
	int found = add_pattern(trace, glob, "", patterns, error);

	if (found >= 0 && !has_any_ending)
		found = add_pattern(trace, glob, CLONE_SUFFIXES, patterns, error);
	if (found >= 0 && !has_any_ending && (patterns->len == start || strpbrk(glob, "*?")))
		found = add_pattern(trace, glob, PART_SUFFIXES, patterns, error);
	if (found < 0 || patterns->len > start)
		return MIN(found, 0);
	return fail(error, -EINVAL,
		    "no function matches '%s': see available_filter_functions in tracefs", glob);
}

static int set_filter(struct trace *trace, const struct setup *setup, struct buf *patterns,
		      struct error *error)
{
	int err = 0;

	if (tracefs_instance_file_clear(trace->instance, FUNCTION_FILTER_FILE))
		return kernel_error(NULL, NULL, error, "write " FUNCTION_FILTER_FILE);
	array_for_each(glob, &setup->functions)
		err = err ?: add_glob(trace, *glob, patterns, error);
	return err;
}

/* With no function, the file says "#### all functions enabled ####". */
static size_t count_functions(struct trace *trace)
{
	auto_free char *lines =
		tracefs_instance_file_read(trace->instance, FUNCTION_FILTER_FILE, NULL);
	size_t count = 0;

	for (const char *at = lines; at && (at = strchr(at, '\n')); at++)
		count++;
	return count && *lines != '#' ? count : SIZE_MAX;
}

/*
 * Most kernels share the option func_stack_trace among all instances, so each function gets a
 * trigger instead. What is attached last runs first, which puts each stack after its record.
 */
static int add_stacks(struct trace *trace, const char *patterns, struct error *error)
{
	auto_buf struct buf command = { 0 };
	size_t count = count_functions(trace);
	int err = 0;

	if (count > MAX_FUNCTIONS_WITH_STACKS)
		return fail(
			error, -EINVAL,
			"the stacks of %zu functions could bring the machine to a halt: name no more than %d",
			count, MAX_FUNCTIONS_WITH_STACKS);
	for (const char *end; !err && (end = strchr(patterns, '\n')); patterns = end + 1) {
		buf_clear(&command);
		buf_printf(&command, "%.*s:" STACK_TRIGGER "\n", (int)(end - patterns), patterns);
		err = buf_string(&command) ?
			      trace_append(trace, FUNCTION_FILTER_FILE, command.data, error) :
			      fail_no_memory(error);
	}
	return err;
}

/* Settings that hold for every instance. */

/* A list with nothing in it is a comment. */
static bool is_set(const char *file)
{
	auto_free char *text = tracefs_instance_file_read(NULL, file, NULL);

	return text && *text != '#' && strcmp(text, "0\n") != 0;
}

static bool is_option_off(struct trace *trace, const char *file)
{
	auto_free char *text = tracefs_instance_file_read(trace->instance, file, NULL);

	return text && *text == '0';
}

static void tell_of_graph_settings(struct trace *trace)
{
	static const char *const files[][2] = {
		{ "max_graph_depth", "the calls that are deeper" },
		{ "tracing_thresh", "the calls that are shorter, and every entry" },
		{ "set_graph_function", "the calls outside those functions" },
		{ "set_graph_notrace", "the calls within those functions" },
	};
	static const char *const options[][2] = {
		{ "options/funcgraph-irqs", "the calls in interrupts" },
		{ "options/sleep-time", "the time for which a call sleeps" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		if (is_set(files[i][0]))
			error_log_add(trace->log,
				      "graph=: %s is set in tracefs, so this trace lacks %s",
				      files[i][0], files[i][1]);
	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		if (is_option_off(trace, options[i][0]))
			error_log_add(trace->log,
				      "graph=: %s is 0 in tracefs, so this trace lacks %s",
				      options[i][0], options[i][1]);
}

/* Callees. */

/* Why the kernel should not trace every function for us to pick the callees from, or NULL. */
static const char *find_obstacle(struct trace *trace, const struct setup *setup)
{
	auto_free char *pids = tracefs_instance_file_read(trace->instance, "set_ftrace_pid", NULL);
	auto_buf struct buf kallsyms = { 0 };

	if (!trace->scope.is_started)
		return "a mount's own trace cannot have them: read it under start/";
	if (!pids || !isdigit((uint8_t)*pids))
		return "that would trace every call of every task: add follow=, pid= or tgid=";
	if (setup->stacks & STACK_KERNEL)
		return "the walk of each stack would pass for their callees: leave out stack=kernel";
	/*
	 * max_graph_depth would count from the system call, and tracing_thresh drops the entries by
	 * which a reader finds the callees.
	 */
	if (is_set("max_graph_depth") || is_set("tracing_thresh"))
		return "write 0 to max_graph_depth and tracing_thresh in tracefs";
	if (!kallsyms_has_addresses(kallsyms_read(&kallsyms) ?: ""))
		return "kernel.kptr_restrict hides the functions' addresses";
	return NULL;
}

/* An instance has no set_graph_function, so its readers do that job. It may take @patterns. */
static int add_callees(struct trace *trace, const struct setup *setup, struct buf *patterns,
		       struct error *error)
{
	const char *obstacle = find_obstacle(trace, setup);

	if (obstacle) {
		error_log_add(
			trace->log,
			"graph=: only the named functions are traced, and not what they call: %s",
			obstacle);
		return 0;
	}
	if (tracefs_instance_file_clear(trace->instance, FUNCTION_FILTER_FILE))
		return kernel_error(NULL, NULL, error, "write " FUNCTION_FILTER_FILE);
	buf_string(patterns);
	for (size_t i = 0; i < patterns->len; i++)
		if (patterns->data[i] == '\n')
			patterns->data[i] = '\0';
	trace->scope.graph_roots = take_ptr(patterns->data);
	return 0;
}

static int choose_functions(struct trace *trace, const struct setup *setup, struct error *error)
{
	auto_buf struct buf patterns = { 0 };
	int err = set_filter(trace, setup, &patterns, error);

	if (err)
		return err;
	err = tasks_limit_tracer(trace, error);
	if (err)
		return err;
	if (setup->stacks & STACK_KERNEL) {
		err = add_stacks(trace, buf_string(&patterns), error);
		if (err)
			return err;
	}
	if (!setup->is_graph)
		return 0;
	tell_of_graph_settings(trace);
	return add_callees(trace, setup, &patterns, error);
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
		remove_tracer(trace->instance);
	buf_clear(&trace->tracer);
	if (!setup->functions.count)
		return 0;
	/* This matches no setup, so that after a failure below, the next call clears the tracer. */
	buf_add_char(&trace->tracer, '?');
	err = choose_functions(trace, setup, error);
	if (err)
		return err;
	err = trace_write(trace, "current_tracer", tracer, error);
	if (err)
		return err;
	buf_clear(&trace->tracer);
	describe(setup, &trace->tracer);
	return 0;
}
