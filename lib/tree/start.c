// SPDX-License-Identifier: LGPL-2.1-or-later
#include "tree/start.h"

#include "base/parse.h"
#include "source/event_search.h"
#include "source/kernel/architecture.h"
#include "stage/span/span.h"

/* The kernel waits for a grace period as it removes each trigger. */
#define MAX_STACK_TRIGGERS 16

/* A name or a glob in the path, or one that a kind of span brings. */
struct wish {
	const char *pattern;
	const struct view *clause;
	const struct view *view; /* the path's, or its trigger's */
	bool begins_span;
	bool is_optional;
	bool is_for_names; /* of what it matches, only the system calls that we cannot name */
	bool has_matched;
};

struct planner {
	struct instance *template;
	const struct view *view;
	const struct view *trigger; /* may be NULL */
	struct setup *setup;
	ARRAY(struct wish) wishes;
	enum span_reach reach; /* the farthest of any span */

	/* While a kind's events are visited. */
	struct wish kind;
	bool wants_fields;
};

bool start_has_word(const struct view *view, enum setup_word first, enum setup_word last)
{
	for (; view; view = view->outer) {
		enum setup_word word = setup_word_of(view->clause);

		if (word >= first && word <= last)
			return true;
	}
	return false;
}

bool start_names_events(const struct view *view)
{
	return view_keys(view) &
		       (VIEW_BIT(VIEW_EVENT) | VIEW_BIT(VIEW_SPAN) | VIEW_BIT(VIEW_WHEN)) ||
	       start_has_word(view, WORD_KPROBE, WORD_GRAPH);
}

bool start_shows_probes(const struct view *view)
{
	const struct view *span = view_find(view, VIEW_SPAN);

	return (!span || span->span == SPAN_PAIR) &&
	       start_has_word(view, WORD_KPROBE, WORD_URETPROBE);
}

bool start_has_end(const struct view *view)
{
	return view_has(view, VIEW_FOR) || view_has(view, VIEW_WHEN) || view_follows(view);
}

/* Wishes. */

static int wish_for_kind(void *context, const char *pattern, bool begins, bool is_optional)
{
	struct planner *planner = context;
	struct wish wish = {
		pattern, planner->kind.clause, planner->kind.view,
		begins,	 is_optional,	       .is_for_names = is_optional && !planner->wants_fields
	};

	return array_add(&planner->wishes, wish) ? 0 : -ENOMEM;
}

/* A syscall's arguments take one more event for each call, and most summaries have no use for them.
 */
static int find_if_fields_are_wanted(struct planner *planner, const struct view *view,
				     struct error *error)
{
	auto_array struct type_list plain = { 0 };
	int err = span_add_plain_type(planner->template, view_find(view, VIEW_SPAN), &plain, error);

	if (err)
		return err;
	planner->wants_fields |= view_takes_column(view, "text") ||
				 view_check_names(planner->template, view, &plain, NULL);
	for (; view; view = view->outer)
		planner->wants_fields |=
			view->key == VIEW_FILTER && !filter_fits(view->filter, *plain.items);
	return 0;
}

/* Not every call of a program's returns, or has its return probed. */
static int record_stack_pointers(struct setup *setup, struct error *error)
{
	static const char argument[] = " " STACK_POINTER_FIELD "=$stack";

	array_for_each(probe, &setup->probes) {
		char *arguments;

		if (!probe->file || strstr(probe->arguments, STACK_POINTER_FIELD "="))
			continue;
		arguments =
			arena_alloc(&setup->strings, strlen(probe->arguments) + sizeof(argument));
		if (!arguments)
			return fail_no_memory(error);
		stpcpy(stpcpy(arguments, probe->arguments), argument);
		probe->arguments = arguments;
	}
	return 0;
}

static int wish_for_spans(struct planner *planner, const struct view *view, bool shows_spans,
			  struct error *error)
{
	const struct view *span = view_find(view, VIEW_SPAN);
	struct setup *setup = planner->setup;
	int err;

	planner->reach = MAX(planner->reach, span_reach(span));
	planner->kind = (struct wish){ .clause = span, .view = view };
	planner->wants_fields = shows_spans;
	if (span->span == SPAN_FUNCTION && !setup->probes.count && !setup->is_graph)
		return fail(error, -EINVAL,
			    "%s needs kprobe=, uprobe= or graph= to say which functions",
			    span->clause);
	if (span->span == SPAN_FUNCTION)
		return setup_pair_probes(setup, error) ?: record_stack_pointers(setup, error);
	err = find_if_fields_are_wanted(planner, view, error);
	return err || !span_each_event(span, wish_for_kind, planner) ? err : fail_no_memory(error);
}

static int wish_for(struct planner *planner, const struct view *view, bool shows_spans,
		    struct error *error)
{
	if (view_has(view, VIEW_SPAN))
		return wish_for_spans(planner, view, shows_spans, error);
	for (const struct view *clause = view; clause; clause = clause->outer)
		if (clause->key == VIEW_EVENT)
			view_for_each_item(pattern, clause)
				if (!array_add(&planner->wishes,
					       (struct wish){ pattern, clause, .view = view }))
					return fail_no_memory(error);
	return 0;
}

/* Events. */

static bool enters_new_call(const struct planner *planner, const char *name)
{
	const char *call = skip_prefix(name, "sys_enter_");

	return call && source_call_is_new(planner->template->source, call);
}

/* Whether anything in the path asks for this event. */
static bool grant(struct planner *planner, const char *system, const char *name, bool *begins_span)
{
	bool is_wanted = false;

	array_for_each(wish, &planner->wishes) {
		if (!event_pattern_matches(wish->pattern, system, name) ||
		    (wish->is_for_names && !enters_new_call(planner, name)))
			continue;
		wish->has_matched = true;
		is_wanted |= wish->clause->key == VIEW_SPAN ||
			     view_shows_event(wish->view, system, name);
		*begins_span |= wish->begins_span && wish->view == planner->view;
	}
	return is_wanted;
}

static bool names_markers(const struct planner *planner)
{
	array_for_each(wish, &planner->wishes)
		if (!strcmp(wish->pattern, "print") || !strcmp(wish->pattern, "ftrace:print"))
			return true;
	return false;
}

/* The tracers' records cannot be enabled. */
static int add_if_wanted(void *context, const char *system, const char *name)
{
	struct planner *planner = context;
	struct wanted_event *event;
	bool begins_span = false;

	if (is_own_group(system) || !grant(planner, system, name, &begins_span) ||
	    !strcmp(system, "ftrace"))
		return 0;
	event = setup_add_event(planner->setup, system, name);
	if (event)
		event->has_stack = begins_span;
	return event ? 0 : -ENOMEM;
}

static int check_shown(struct planner *planner, const char *system, const char *name,
		       struct error *error)
{
	bool begins_span = false;

	if (grant(planner, system, name, &begins_span) || view_has(planner->view, VIEW_SPAN) ||
	    view_shows_event(planner->view, system, name))
		return 0;
	return fail(error, -EINVAL, "event= would hide %s:%s: add that to its list", system, name);
}

static int refuse_wish(const struct planner *planner, const struct wish *wish, struct error *error)
{
	struct event_search search;

	if (wish->clause->key == VIEW_SPAN && wish->clause->span != SPAN_PAIR)
		return fail(error, -EINVAL, "%.100s needs %.100s, which this kernel lacks",
			    wish->clause->clause, wish->pattern);
	event_search_init(&search, wish->pattern);
	source_each_event(planner->template->source, event_search_suggest, &search);
	return fail(
		error, -EINVAL,
		"no event of this kernel, and no probe of this path, matches '%.100s': did you mean %s?",
		wish->pattern, nearest_text(&search.nearest));
}

static int add_events(struct planner *planner, struct error *error)
{
	struct setup *setup = planner->setup;
	struct source *source = planner->template->source;
	/* The catalog would add events that have gone, such as an earlier trace's probes. */
	int err = source->ops->each_event(source, add_if_wanted, planner);

	if (err)
		return fail_errno(error, err, "cannot list the kernel's events");
	array_for_each(probe, &setup->probes)
		err = err ?: check_shown(planner, PROBE_SYSTEM, probe->name, error);
	if (!err && setup->functions.count)
		err = check_shown(planner, "ftrace",
				  setup->is_graph ? "funcgraph_entry" : "function", error);
	array_for_each(wish, &planner->wishes)
		if (!err && !wish->has_matched && !wish->is_optional)
			err = refuse_wish(planner, wish, error);
	setup->copies_markers = names_markers(planner);
	if (!err && !setup->events.count && !setup->probes.count && !setup->functions.count &&
	    !setup->copies_markers)
		return fail(
			error, -EINVAL,
			view_shows_event(planner->view, "ftrace", "bprint") &&
					view_has(planner->view, VIEW_EVENT) ?
				"trace_printk() writes to the top-level buffer: read that, outside start/" :
				"the path leaves no event that can be enabled: see start/event/");
	return err;
}

/* The kernel has a trigger for its own stacks only. A switch can begin a span as well as end one.
 */
static void choose_stacks(struct planner *planner)
{
	const struct view *span = view_find(planner->view, VIEW_SPAN);
	struct setup *setup = planner->setup;
	size_t beginnings = 0;
	bool uses_triggers;

	array_for_each(event, &setup->events)
		beginnings += event->has_stack;
	uses_triggers = setup->stacks & STACK_KERNEL && span &&
			span_reach(span) != REACHES_NEIGHBOURS && !setup->probes.count &&
			beginnings && beginnings <= MAX_STACK_TRIGGERS &&
			beginnings < setup->events.count;
	array_for_each(event, &setup->events)
		event->has_stack &= uses_triggers;
	if (uses_triggers)
		setup->stacks &= ~STACK_KERNEL;
}

/* What the kernel may leave out. */

static bool copy_pids(const struct view *view, enum view_key key, struct pid_list *list)
{
	const struct view *clause = view_find(view, key);

	for (size_t i = 0; clause && i < clause->pids.count; i++)
		if (!pid_list_add(list, clause->pids.items[i]))
			return false;
	return true;
}

static int choose_tasks(struct planner *planner, struct error *error)
{
	struct setup *setup = planner->setup;
	bool has_children = setup->followed.count || view_has(planner->view, VIEW_TGID);

	setup->needs_every_task = planner->reach == REACHES_ANY_TASK;
	setup->needs_task_list = planner->reach != REACHES_OWN_TASK ||
				 (setup->copies_markers && view_has(planner->view, VIEW_SPAN));
	if (setup->needs_every_task && setup->followed.count && !view_has(planner->view, VIEW_SPAN))
		return fail(
			error, -EINVAL,
			"such spans take every task's events, which follow= would leave out: write tgid= instead");
	if (!copy_pids(planner->view, VIEW_TGID, &setup->processes) ||
	    !copy_pids(planner->view, VIEW_PID, &setup->tasks) ||
	    (setup->needs_task_list && has_children &&
	     !setup_add_event(setup, BIRTH_SYSTEM, BIRTH_NAME)))
		return fail_no_memory(error);
	return 0;
}

/*
 * The kernel saves no task's name while saved_cmdlines is being read, so a brief task is best named
 * by its exit. That is recorded only where the view hides it.
 */
static int record_exits(struct planner *planner, struct error *error)
{
	bool is_hidden = view_has(planner->view, VIEW_SPAN) ||
			 !view_shows_event(planner->view, TASK_EXIT_SYSTEM, TASK_EXIT_NAME);

	return !is_hidden || setup_add_event(planner->setup, TASK_EXIT_SYSTEM, TASK_EXIT_NAME) ?
		       0 :
		       fail_no_memory(error);
}

/* The bios of a device that gets no requests are recorded, so that span=block can say so. */
static int record_bios(struct planner *planner, struct error *error)
{
	const struct view *span = view_find(planner->view, VIEW_SPAN);
	struct setup *setup = planner->setup;
	auto_array struct device_list devices = { 0 };
	size_t count = setup->events.count;
	auto_buf struct buf filter = { 0 };
	struct wanted_event *event;

	if (!span || span->span != SPAN_BLOCK)
		return 0;
	if (block_devices_without_requests(&devices))
		return fail_no_memory(error);
	if (!devices.count)
		return 0;
	array_for_each(device, &devices)
		buf_printf(&filter, "%sdev == %u", filter.len ? " || " : "", *device);
	event = filter.failed ? NULL : setup_add_event(setup, BIO_SYSTEM, BIO_NAME);
	/* If when= has asked for the event too, it needs every device's. */
	if (event && setup->events.count > count)
		event->filter = arena_copy(&setup->strings, filter.data, filter.len);
	return event ? 0 : fail_no_memory(error);
}

static void add_filter(struct planner *planner, struct wanted_event *event)
{
	struct source *source = planner->template->source;
	auto_buf struct buf text = { 0 };
	const struct event_type *type;

	if (source->ops->load_type(source, event->system, event->name, &type))
		return;
	for (const struct view *view = planner->view; view; view = view->outer) {
		size_t len = text.len;

		buf_add_str(&text, len ? " && " : "");
		if (view->key != VIEW_FILTER || !filter_print_for_kernel(view->filter, type, &text))
			text.len = len;
	}
	if (text.len && !text.failed)
		event->filter = arena_copy(&planner->setup->strings, text.data, text.len);
}

/* A span is made of events that these views would not keep, and when= does not heed filter=. */
static void narrow_in_kernel(struct planner *planner)
{
	struct setup *setup = planner->setup;
	struct cpu_set *cpus;

	if (view_has(planner->view, VIEW_SPAN) || view_has(planner->trigger, VIEW_SPAN))
		return;
	if (view_has(planner->view, VIEW_CPU) &&
	    (cpus = arena_alloc(&setup->strings, sizeof(*cpus)))) {
		*cpus = planner->template->cpus;
		view_narrow_cpus(planner->view, cpus);
		setup->cpus = cpu_set_count(cpus) ? cpus : NULL;
	}
	if (view_has(planner->view, VIEW_FILTER) && !planner->trigger)
		array_for_each(event, &setup->events)
			add_filter(planner, event);
}

int start_plan(struct instance *template, const struct view *view, struct question question,
	       struct setup *setup, struct error *error)
{
	const struct view *when = view_find(view, VIEW_WHEN);
	struct planner planner = { template, view, when ? when->trigger : NULL, .setup = setup };
	int err = 0;

	for (const struct view *clause = view; !err && clause; clause = clause->outer)
		if (clause->key == VIEW_WORD || clause->key == VIEW_STACK)
			err = setup_add_word(setup, clause->clause, error);
	err = err							     ?:
		      wish_for(&planner, view, question.ranks_events, error) ?:
		      wish_for(&planner, planner.trigger, false, error)	     ?:
		      add_events(&planner, error);
	array_deinit(&planner.wishes);
	if (err)
		return err;
	choose_stacks(&planner);
	narrow_in_kernel(&planner);
	setup->is_read_once = !when && !view_has(view, VIEW_LAST);
	return record_exits(&planner, error)	    ?:
		       record_bios(&planner, error) ?:
						      choose_tasks(&planner, error);
}
