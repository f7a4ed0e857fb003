// SPDX-License-Identifier: LGPL-2.1-or-later
/* What the kernel records of system calls besides their registers and results. */
#include "base/parse.h"
#include "planner/internal.h"
#include "query/call_needs.h"
#include "source/kernel/architecture.h"
#include "task/descriptors.h"

struct call_needs question_call_needs(const struct question *question)
{
	if (question->exports_fields)
		return query_exported_needs(question->query);
	if (query_has_span(question->query, SPAN_PROCESS))
		return (struct call_needs){ .pointees = query_call_needs(question->query).pointees &
							1U << POINTEE_ARGV };
	if (!query_has_span(question->query, SPAN_SYSCALL))
		return (struct call_needs){ 0 };
	if (question->shows_words)
		return (struct call_needs){ EVERY_POINTEE, true, true };
	return query_call_needs(question->query);
}

static bool is_in_view(const struct query *query, const struct signature *call)
{
	if (!query_has_span(query, SPAN_SYSCALL))
		return true;
	array_for_each(filter, &query->filters)
		if (!filter_may_match(filter->filter, "name", call->name))
			return false;
	return true;
}

/* The states are TCP_SYN_SENT, and TCP_ESTABLISHED from there. They have a socket's local address.
 */
static bool record_connections(struct setup *setup)
{
	size_t count = setup->events.count;
	struct wanted_event *event = setup_add_event(setup, SOCKET_STATE_SYSTEM, SOCKET_STATE_NAME);

	/* If a question has asked for the event, it needs every state. */
	if (event && setup->events.count > count)
		event->filter = "newstate == 2 || (oldstate == 2 && newstate == 1)";
	return event;
}

/* A descriptor's name rests on calls that are not in view. */
static int want_calls(struct setup *setup, const struct query *query, struct call_needs needs,
		      struct error *error)
{
	array_for_each(call, &signatures) {
		pointee_set pointees = needs.descriptors ? descriptors_need(call) : 0;

		if (needs.pointees && is_in_view(query, call))
			pointees |= needs.pointees;
		if (pointees && setup_want_pointees(setup, call, pointees))
			return fail_no_memory(error);
	}
	setup->lists_descriptors |= needs.descriptors;
	return needs.descriptors && !record_connections(setup) ? fail_no_memory(error) : 0;
}

static const char *const raw_events[] = { "sys_enter", "sys_exit" };

static bool records_calls(const struct setup *setup)
{
	size_t count = 0;

	array_for_each(event, &setup->events)
		count += !strcmp(event->system, "raw_syscalls");
	return count == ARRAY_SIZE(raw_events);
}

/* span=process has argv from the calls of exec. It needs no others, though another question may. */
static bool record_execs(struct planner *planner, const struct query *query,
			 struct call_needs needs)
{
	struct setup *setup = planner->setup;
	const struct architecture *architecture;
	auto_buf struct buf filter = { 0 };

	if (!query_has_span(query, SPAN_PROCESS) || needs.pointees != 1U << POINTEE_ARGV ||
	    needs.descriptors)
		return true;
	architecture = source_architecture(planner->template->source);
	for (int number = 0; number < SYSCALL_COUNT; number++)
		if (skip_prefix(syscall_name(architecture, number) ?: "", "execve"))
			buf_printf(&filter, "%sid == %d", filter.len ? " || " : "", number);
	for (size_t i = 0; i < ARRAY_SIZE(raw_events); i++) {
		size_t count = setup->events.count;
		struct wanted_event *event = setup_add_event(setup, "raw_syscalls", raw_events[i]);

		if (!event || !buf_string(&filter))
			return false;
		if (setup->events.count > count && filter.len) {
			event->filter = setup_copy(setup, filter.data);
			event->spares_user_stack = true;
		}
	}
	return true;
}

/* An export may be read as strace later. */
static bool record_signals(struct setup *setup, const struct question *question)
{
	if (!query_has_span(question->query, SPAN_SYSCALL) ||
	    (!question->shows_words && !question->exports_fields))
		return true;
	return setup_add_event(setup, "signal", "signal_generate") &&
	       setup_add_event(setup, "signal", "signal_deliver");
}

/* A signal from a task that is not traced shows only as a wake-up: see task/exits.c. */
static bool record_wakings(struct setup *setup, const struct query *query)
{
	if (!setup->followed.count ||
	    !(query_has_span(query, SPAN_SYSCALL) || query_has_span(query, SPAN_PROCESS)))
		return true;
	array_for_each(event, &setup->events)
		if (!strcmp(event->name, "signal_generate"))
			return setup_add_event(setup, "sched", "sched_waking");
	return true;
}

int plan_calls(struct planner *planner, struct error *error)
{
	planner->setup->keeps_readings_private = true;
	array_for_each(question, &planner->questions) {
		struct call_needs needs = question_call_needs(question);
		int err;

		if (question->exports_fields)
			planner->setup->keeps_readings_private = false;
		if (!record_execs(planner, question->query, needs))
			return fail_no_memory(error);
		if (call_needs_any(needs) && !records_calls(planner->setup))
			return fail(error, -EINVAL,
				    "fields= names a field of system calls: add span=syscall");
		if (question->exports_fields && query_check_exported_needs(question->query, error))
			return -EINVAL;
		if (!record_signals(planner->setup, question) ||
		    !record_wakings(planner->setup, question->query))
			return fail_no_memory(error);
		err = want_calls(planner->setup, question->query, needs, error);
		if (err)
			return err;
	}
	return 0;
}

int plan_mount(const struct query *query, struct setup *setup, struct error *error)
{
	struct call_needs needs = query_exported_needs(query);
	int err = plan_words(query, setup, error);

	setup->needs_cgroups = query_uses_cgroups(query, EVERY_FIELD);
	if (err || !call_needs_any(needs))
		return err;
	for (size_t i = 0; i < ARRAY_SIZE(raw_events); i++)
		if (!setup_add_event(setup, "raw_syscalls", raw_events[i]))
			return fail_no_memory(error);
	/* Descriptors need them, and a remount that asks for those cannot add them. */
	setup->records_tasks = true;
	return want_calls(setup, query, needs, error);
}
