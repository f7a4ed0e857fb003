// SPDX-License-Identifier: LGPL-2.1-or-later
#include "control/events.h"

#include "base/parse.h"
#include "control/kernel_error.h"
#include "control/leftovers.h"
#include "control/readers.h"
#include "source/event_pattern.h"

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
	if (trace->scope.hides_births &&
	    !array_add(list, (struct wanted_event){ .system = BIRTH_SYSTEM, .name = BIRTH_NAME }))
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

/* The kernel logs a filter that it cannot parse, so libtraceevent checks it first. */
static bool is_valid_filter(struct trace *trace, const struct wanted_event *wanted)
{
	int size = 0;
	auto_free char *format = tracefs_event_file_read(trace->instance, wanted->system,
							 wanted->name, "format", &size);
	struct tep_handle *tep = tep_alloc();
	struct tep_event *event = NULL;
	bool is_valid;

	if (tep && format)
		tep_parse_format(tep, &event, format, size, wanted->system);
	is_valid = event && !tracefs_event_verify_filter(event, wanted->filter, NULL);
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

/*
 * A reader applies the path's filter in any case, so one that the kernel refuses costs only time.
 */
static int set_filter(struct trace *trace, const struct wanted_event *event, struct error *error)
{
	auto_buf struct buf others = { 0 }, both = { 0 };

	readers_print_filter(trace, event, &others);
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

	/* We set filters only in a private instance. */
	if (trace->entry->ownership != INSTANCE_PRIVATE)
		return 0;
	if (!list_wanted(trace, setup, &wanted, &lines))
		return fail_no_memory(error);
	array_for_each(event, &wanted)
		err = err ?: set_filter(trace, event, error);
	return err;
}
