// SPDX-License-Identifier: LGPL-2.1-or-later
#include "tree/hints.h"

#include "base/process.h"
#include "source/event_pattern.h"
#include "source/types.h"

static void hint(const struct place *place, const struct view *clause, const char *text)
{
	error_log_add(place->instance->source->log, "%.200s: %s", clause->clause, text);
}

static bool leads_threads(int32_t pid)
{
	auto_array struct pid_list threads = { 0 };

	return process_of_thread(pid, pid) == pid && !process_list_threads(pid, &threads) &&
	       threads.count > 1;
}

static void check_pids(const struct place *place, const struct view *clause, pid_t reader)
{
	if (!in_root_pid_namespace() || process_has_other_pids(reader))
		hint(place, clause,
		     "the kernel records the pids of the root pid namespace, and the reader is in another: use comm=, or the pid that the host sees");
	else if (clause->key == VIEW_PID && clause->pids.count == 1 &&
		 leads_threads(*clause->pids.items))
		hint(place, clause, "this is one thread of several: tgid= has the whole process");
}

static int is_match(void *pattern, const char *system, const char *name)
{
	return event_pattern_matches(pattern, system, name);
}

/* The records of markers, stacks and tracers come without being enabled. */
static int can_be_enabled(void *pattern, const char *system, const char *name)
{
	return strcmp(system, "ftrace") != 0 && event_pattern_matches(pattern, system, name);
}

static void check_event(const struct place *place, const struct view *clause, const char *pattern)
{
	struct instance *instance = place->instance;

	if (instance_each_event(instance, is_match, (void *)pattern))
		return;
	if (event_pattern_matches(pattern, "bpf_trace", "bpf_trace_printk"))
		hint(place, clause,
		     "loading a program enables bpf_printk() in the top-level buffer only: mount with enable=bpf_trace_printk, or read it under start/");
	else if (source_each_event(instance->source, can_be_enabled, (void *)pattern))
		error_log_add(
			instance->source->log,
			"%.200s is not enabled in this buffer: mount with enable=, or read it under start/",
			pattern);
	else if (*instance->name && (event_pattern_matches(pattern, "ftrace", "bprint") ||
				     event_pattern_matches(pattern, "ftrace", "bputs")))
		hint(place, clause,
		     "trace_printk() writes to the top-level buffer, unless an instance has the option trace_printk_dest: mount without enable= and instance=");
}

static void check_cpus(const struct place *place, const struct view *clause)
{
	struct cpu_set cpus;

	place_cpus(place, &cpus);
	if (!cpu_set_count(&cpus))
		hint(place, clause, "the path leaves none of this trace's CPUs");
}

void hints_log(const struct place *place, pid_t reader)
{
	bool is_live = place->instance->source->is_live;
	bool has_own_events = instance_is_started(place->instance);

	for (const struct view *clause = place->view; clause; clause = clause->outer) {
		if (is_live && (clause->key == VIEW_PID || clause->key == VIEW_TGID))
			check_pids(place, clause, reader);
		if (is_live && !has_own_events && clause->key == VIEW_EVENT &&
		    !view_has(place->view, VIEW_SPAN))
			view_for_each_item(pattern, clause)
				check_event(place, clause, pattern);
		if (clause->key == VIEW_CPU && clause == view_find(place->view, VIEW_CPU))
			check_cpus(place, clause);
	}
}
