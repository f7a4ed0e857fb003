// SPDX-License-Identifier: LGPL-2.1-or-later
#include "control/events.h"

#include "base/parse.h"
#include "control/kernel_error.h"
#include "control/leftovers.h"
#include "control/pointees.h"
#include "control/readers.h"
#include "source/event_pattern.h"
#include "task/events.h"

static int enable(struct trace *trace, const struct wanted_event *event, struct error *error)
{
	trace->entry->has_triggers |= event->has_stack;
	if (event->has_stack &&
	    tracefs_event_file_append(trace->instance, event->system, event->name, "trigger",
				      STACK_TRIGGER) < 0)
		return kernel_error(trace->instance, STACK_TRIGGER, error,
				    "record the stacks of %s:%s", shown_system(event->system),
				    event->name);
	if (tracefs_event_file_write(trace->instance, event->system, event->name, "enable", "1") <
	    0)
		return kernel_error(NULL, NULL, error, "enable %s:%s", shown_system(event->system),
				    event->name);
	return 0;
}

static bool is_listed(const struct buf *lines, const struct wanted_event *event)
{
	char line[2 * NAME_MAX + 4];
	int len = snprintf(line, sizeof(line), "\n%s:%s\n", event->system, event->name);

	return lines->len && memmem(lines->data, lines->len, line, len);
}

static bool is_enabled_by_another(struct trace *trace, const struct wanted_event *event)
{
	auto_free char *state = NULL;

	if (trace->entry->ownership == INSTANCE_PRIVATE || is_listed(&trace->events, event))
		return false;
	state = tracefs_event_file_read(trace->instance, event->system, event->name, "enable",
					NULL);
	return state && *state == '1';
}

struct event_list {
	ARRAY_OF(struct wanted_event);
};

static bool list_wanted(struct trace *trace, const struct setup *setup, struct event_list *list,
			struct buf *lines)
{
	array_for_each(event, &setup->events)
		if (!is_enabled_by_another(trace, event) && !array_add(list, *event))
			return false;
	array_for_each(probe, &trace->probes)
		if (probe->is_wanted &&
		    !array_add(list, (struct wanted_event){ .system = probe->group,
							    .name = probe->name }))
			return false;
	for (enum task_event event = 0; event < TASK_EVENT_COUNT; event++)
		if (trace->scope.unseen_events & TASK_EVENT_BIT(event) &&
		    !array_add(list,
			       (struct wanted_event){ .system = task_event_names[event].system,
						      .name = task_event_names[event].name }))
			return false;
	buf_add_char(lines, '\n');
	array_for_each(event, list)
		buf_printf(lines, "%s:%s\n", event->system, event->name);
	return !lines->failed && lines->len <= sizeof(trace->journal->events);
}

static int disable_unlisted(struct trace *trace, const struct buf *lines)
{
	auto_free char *copy = strndup(trace->events.data ?: "", trace->events.len);

	for (char *rest = copy; rest;) {
		char *name = strsep(&rest, "\n"), *system = strsep(&name, ":");

		if (name &&
		    !is_listed(lines, &(struct wanted_event){ .system = system, .name = name }))
			tracefs_event_file_write(trace->instance, system, name, "enable", "0");
	}
	return copy ? 0 : -ENOMEM;
}

static void note_in_journal(struct journal *journal, const struct buf *lines)
{
	journal->events_len = 0;
	memcpy(journal->events, lines->data, lines->len);
	journal->events_len = lines->len;
}

/* Those of @wanted that the kernel has. Both are masks. */
static unsigned int task_events_in_kernel(struct trace *trace, unsigned int wanted)
{
	unsigned int events = 0;

	for (enum task_event event = 0; event < TASK_EVENT_COUNT; event++)
		if (wanted & TASK_EVENT_BIT(event) &&
		    tracefs_event_file_exists(trace->instance, task_event_names[event].system,
					      task_event_names[event].name, "enable"))
			events |= TASK_EVENT_BIT(event);
	return events;
}

static unsigned int events_for_store(const struct setup *setup)
{
	return RECORDED_TASK_EVENTS | (setup->names_nspid ? CLONE_EVENTS : 0);
}

void events_choose_unseen(struct trace *trace, const struct setup *setup)
{
	struct scope *scope = &trace->scope;
	unsigned int asked = 0;

	if (!setup->records_tasks || setup->is_never_begun ||
	    trace->entry->ownership != INSTANCE_PRIVATE)
		return;
	array_for_each(event, &setup->events)
		asked |= TASK_EVENT_BIT(task_event_named(event->system, event->name));
	if (!trace->has_begun)
		scope->unseen_events = task_events_in_kernel(trace, events_for_store(setup));
	/* One that has been shown is never hidden again, since that would hide its past too. */
	scope->unseen_events &= ~asked;
	scope->has_task_events =
		(trace->has_begun ? scope->has_task_events : !setup_needs_cpu_mask(setup)) &&
		((scope->unseen_events | asked) & RECORDED_TASK_EVENTS) == RECORDED_TASK_EVENTS;
}

int events_apply(struct trace *trace, const struct setup *setup, struct error *error)
{
	auto_array struct event_list wanted = { 0 };
	auto_buf struct buf lines = { 0 };
	int err = 0;

	if (!list_wanted(trace, setup, &wanted, &lines) || disable_unlisted(trace, &lines))
		return fail_no_memory(error);
	if (trace->entry->ownership != INSTANCE_PRIVATE)
		note_in_journal(trace->journal, &lines);
	SWAP(trace->events, lines);
	array_for_each(event, &wanted)
		if (!err && !is_listed(&lines, event))
			err = enable(trace, event, error);
	return err;
}

/* Filters. */

/* A filter must fit in a page, and the reader drops what the kernel lets by. */
#define MAX_CPU_FILTER_SIZE 512

/*
 * An event with a filter enters the ring only after its triggers have run, so this puts a call's
 * readings before its exit, and leaves an entry next to its stack.
 */
#define DELAYING_FILTER "common_pid>=0"

/* The kernel logs a filter that it cannot parse, so libtraceevent checks it first. */
static bool is_valid_filter(struct trace *trace, const struct wanted_event *wanted)
{
	int size = 0;
	auto_free char *format = tracefs_event_file_read(trace->instance, wanted->system,
							 wanted->name, "format", &size);
	auto_free char *filter = strdup(wanted->filter);
	struct tep_handle *tep = tep_alloc();
	struct tep_event *event = NULL;
	bool is_valid;

	/* The kernel takes a negative number, and libtracefs does not. */
	for (char *sign = filter; sign && (sign = strstr(sign, " -"));)
		*++sign = ' ';
	if (tep && format)
		tep_parse_format(tep, &event, format, size, wanted->system);
	is_valid = event && filter && !tracefs_event_verify_filter(event, filter, NULL);
	tep_free(tep);
	return is_valid;
}

/* The kernel waits for a grace period as it replaces a filter, even with the same one. */
static bool has_filter(struct trace *trace, const struct wanted_event *event, const char *text)
{
	auto_free char *line = NULL;
	const char *rest;

	if (!trace->has_begun)
		return !*text;
	line = tracefs_event_file_read(trace->instance, event->system, event->name, "filter", NULL);
	rest = line ? skip_prefix(line, *text ? text : "none") : NULL;
	return rest && !strcmp(rest, "\n");
}

static bool write_filter(struct trace *trace, const struct wanted_event *event, const char *text)
{
	return tracefs_event_file_write(trace->instance, event->system, event->name, "filter",
					*text ? text : "0") >= 0;
}

/* The store of tasks needs every such event. A mount's own readers stay out of one that it shows.
 */
static bool is_for_store(const struct trace *trace, const struct setup *setup,
			 const struct wanted_event *event)
{
	unsigned int bit = TASK_EVENT_BIT(task_event_named(event->system, event->name));

	if (trace->scope.is_started)
		return setup->records_tasks && bit & events_for_store(setup);
	return bit & trace->scope.unseen_events;
}

/* The kernel's mask of CPUs would leave out the task events too, so each other event gets a filter.
 */
static void print_cpus(const struct cpu_set *cpus, struct buf *out)
{
	size_t start = out->len;

	buf_add_str(out, start ? "&&(" : "(");
	for_each_cpu(cpu, cpus) {
		if (!cpu || !cpu_set_has(cpus, cpu - 1))
			buf_printf(out, "%sCPU>=%u",
				   out->data && out->data[out->len - 1] == '(' ? "" : "||", cpu);
		if (cpu + 1 == MAX_CPUS || !cpu_set_has(cpus, cpu + 1))
			buf_printf(out, "&&CPU<=%u", cpu);
	}
	buf_add_char(out, ')');
	if (out->len - start > MAX_CPU_FILTER_SIZE)
		out->len = start;
}

/* Appends the filter for what is of no reader's own and on a wanted CPU, if @event needs one. */
static void print_narrowing(const struct trace *trace, const struct setup *setup,
			    const struct wanted_event *event, struct buf *out)
{
	readers_print_filter(trace, event, out);
	if (!setup->cpus || !trace->scope.has_task_events)
		return;
	if (buf_string(out) && out->len) {
		auto_free char *readers = strdup(out->data);

		out->len = 0;
		out->failed = !readers;
		buf_printf(out, "(%s)", readers ?: "");
	}
	print_cpus(setup->cpus, out);
}

/*
 * A reader applies the path's filter in any case, so one that the kernel refuses costs only time.
 */
static int set_filter(struct trace *trace, const struct setup *setup,
		      const struct wanted_event *event, struct error *error)
{
	auto_buf struct buf others = { 0 }, both = { 0 };

	if (is_for_store(trace, setup, event))
		return 0;
	print_narrowing(trace, setup, event, &others);
	if (!others.len && pointees_are_read_in(trace, event))
		buf_add_str(&others, DELAYING_FILTER);
	if (!buf_string(&others))
		return fail_no_memory(error);
	if (event->filter && is_valid_filter(trace, event)) {
		if (others.len)
			buf_printf(&both, "(%s)&&(%s)", event->filter, others.data);
		else
			buf_add_str(&both, event->filter);
		if (buf_string(&both) && write_filter(trace, event, both.data))
			return 0;
	} else if (has_filter(trace, event, others.data)) {
		return 0;
	}
	if (write_filter(trace, event, others.data) || !others.len)
		return 0;
	return kernel_error(NULL, NULL, error, "leave the trace's readers out of %s:%s",
			    shown_system(event->system), event->name);
}

int events_set_filters(struct trace *trace, const struct setup *setup, struct error *error)
{
	auto_array struct event_list wanted = { 0 };
	auto_buf struct buf lines = { 0 };
	int err = 0;

	if (!list_wanted(trace, setup, &wanted, &lines))
		return fail_no_memory(error);
	/* An instance that is not private keeps its own filters. */
	array_for_each(event, &wanted)
		if (trace->entry->ownership == INSTANCE_PRIVATE ||
		    pointees_are_read_in(trace, event))
			err = err ?: set_filter(trace, setup, event, error);
	return err;
}
