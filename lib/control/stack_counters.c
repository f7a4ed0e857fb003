// SPDX-License-Identifier: LGPL-2.1-or-later
#include "control/stack_counters.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include "base/file.h"
#include "base/parse.h"
#include "control/trace.h"
#include "decode/event_type.h"
#include "source/event_pattern.h"
#include "source/sampling/perf_ring.h"
#include "source/sampling/whole_stacks.h"

/* Past this many, one raw event stands in for the entries of all system calls, or for their exits.
 */
#define MAX_OWN_CALLS 8

#define SET_EVENT_MAX_SIZE (16 * MIB)
#define HOOK_SIZE (2 * NAME_MAX + 4)

struct choice {
	struct trace *trace;
	const struct setup *setup;
	struct stack_counters *chosen;
	struct buf enabled;    /* the instance's events, as in set_event */
	size_t call_counts[2]; /* of entries, and of exits */
};

struct tracepoint {
	const char *system;
	const char *name;
	uint16_t id;
	bool is_probe;
	const char *filter;
};

static const char *const raw_calls[2] = { "sys_enter", "sys_exit" };

static bool is_call(const char *system)
{
	return !strcmp(system, "syscalls");
}

static bool is_exit(const char *name)
{
	return skip_prefix(name, "sys_exit");
}

static bool find_tracepoint(const char *system, const char *name, struct tracepoint *ret)
{
	int len = 0;
	auto_free char *format = tracefs_event_file_read(NULL, system, name, "format", &len);

	*ret = (struct tracepoint){ system, name,
				    .is_probe = format && strstr(format, " __probe_") };
	return format && format_find_id(format, len, &ret->id);
}

/* As in set_event. The events of system calls share one hook for entries, and one for exits. */
static char *name_hook(const struct tracepoint *tracepoint, char text[HOOK_SIZE])
{
	if (is_call(tracepoint->system))
		snprintf(text, HOOK_SIZE, "\nsyscalls:%s", raw_calls[is_exit(tracepoint->name)]);
	else
		snprintf(text, HOOK_SIZE, "\n%s:%s\n", tracepoint->system, tracepoint->name);
	return text;
}

static bool has_text(const struct buf *lines, const char *text)
{
	return lines->len && memmem(lines->data, lines->len, text, strlen(text));
}

/* After a remount, the ring may have had its hook for longer than perf. */
static bool take_lead(struct choice *choice, const struct tracepoint *event,
		      const struct tracepoint *sampled)
{
	char ours[HOOK_SIZE], perfs[HOOK_SIZE], pair[2 * HOOK_SIZE + 2];

	snprintf(pair, sizeof(pair), "[%s%s]", name_hook(sampled, perfs), name_hook(event, ours));
	if (has_text(&choice->enabled, ours) &&
	    !has_text(&choice->trace->stack_counters.leads, pair))
		return false;
	if (!has_text(&choice->chosen->leads, pair))
		buf_add_str(&choice->chosen->leads, pair);
	return true;
}

static const char *keep_name(struct stack_counters *chosen, const struct tracepoint *tracepoint)
{
	char name[HOOK_SIZE];

	snprintf(name, sizeof(name), "%s:%s", shown_system(tracepoint->system), tracepoint->name);
	return arena_copy(&chosen->strings, name, strlen(name)) ?: "";
}

static bool open_holder(struct stack_counter *counter, struct error_log *log)
{
	struct perf_event_attr attr = tracepoint_attributes(counter->id);

	attr.disabled = true;
	counter->holder = perf_event_open(&attr, 0, -1);
	if (counter->holder < 0)
		error_log_add(
			log,
			"the user stacks of %s are [truncated], since perf cannot sample it: %s",
			counter->name, strerrordesc_np(-counter->holder));
	return counter->holder >= 0;
}

/* NULL if there can be no more. A filter that the kernel refuses costs only time. */
static struct stack_counter *add_counter(struct choice *choice, const struct tracepoint *tracepoint)
{
	struct stack_counters *chosen = choice->chosen;
	struct stack_counter added = { .id = tracepoint->id, .holder = -1 };
	const char *filter = tracepoint->filter;

	array_for_each(counter, &chosen->counters)
		if (counter->id == tracepoint->id)
			return counter;
	if (chosen->counters.count == MAX_STACK_COUNTERS) {
		error_log_add(
			choice->trace->log,
			"only %d kinds of event get whole user stacks, and the others' are [truncated]: name fewer",
			MAX_STACK_COUNTERS);
		return NULL;
	}
	added.name = keep_name(chosen, tracepoint);
	if (!tracepoint->is_probe && !open_holder(&added, choice->trace->log))
		return NULL;
	if (filter && !ioctl(added.holder, PERF_EVENT_IOC_SET_FILTER, filter))
		added.filter = arena_copy(&chosen->strings, filter, strlen(filter));
	array_put(&chosen->counters, added);
	return array_last(&chosen->counters);
}

/*
 * A kprobe always serves the ring before perf. Of a uprobe and its twin, the kernel calls first the
 * one that was enabled last, which is perf's.
 */
static bool add_event(struct choice *choice, const struct tracepoint *event,
		      const struct tracepoint *sampled)
{
	struct sampled_event how = { event->id, sampled->id,
				     .is_before_sample =
					     event->is_probe && event->id == sampled->id };
	struct stack_counter *counter;

	if (!event->is_probe && !take_lead(choice, event, sampled)) {
		error_log_add(
			choice->trace->log,
			"the user stacks of %s:%s are [truncated], since it was enabled before perf could sample it: take it away by a remount, and give it again",
			event->system, is_call(event->system) ? "*" : event->name);
		return true;
	}
	counter = add_counter(choice, sampled);
	if (!counter)
		return true;
	/* One event's filter must not judge those that it stands in for. */
	if (event->id != sampled->id)
		counter->filter = NULL;
	return array_add(&choice->chosen->events, how);
}

/* Some kernels crash if perf asks for a synthetic event. */
static bool choose_event(struct choice *choice, const struct wanted_event *wanted)
{
	struct tracepoint event, sampled;
	bool side = is_exit(wanted->name);

	if (!strcmp(wanted->system, "synthetic") ||
	    !find_tracepoint(wanted->system, wanted->name, &event))
		return true;
	event.filter = wanted->filter;
	if (!is_call(wanted->system) || choice->call_counts[side] <= MAX_OWN_CALLS ||
	    !find_tracepoint("raw_syscalls", raw_calls[side], &sampled))
		sampled = event;
	return add_event(choice, &event, &sampled);
}

static bool choose_probe(struct choice *choice, const struct defined_probe *probe)
{
	struct tracepoint event, sampled;

	if (!find_tracepoint(probe->group, probe->name, &event) ||
	    !find_tracepoint(*probe->twin_group ? probe->twin_group : probe->group, probe->name,
			     &sampled))
		return true;
	return add_event(choice, &event, &sampled);
}

static void count_calls(struct choice *choice)
{
	array_for_each(event, &choice->setup->events) {
		if (event->spares_user_stack)
			continue;
		if (is_call(event->system))
			choice->call_counts[is_exit(event->name)]++;
		/* Then every call is sampled already. */
		if (!strcmp(event->system, "raw_syscalls"))
			choice->call_counts[is_exit(event->name)] += MAX_OWN_CALLS;
	}
}

static bool choose_all(struct choice *choice)
{
	count_calls(choice);
	array_for_each(probe, &choice->trace->probes)
		if (probe->is_wanted && probe->wants_whole_stacks && !choose_probe(choice, probe))
			return false;
	array_for_each(event, &choice->setup->events)
		if (!event->spares_user_stack && !choose_event(choice, event))
			return false;
	return !choice->chosen->strings.failed && !choice->chosen->leads.failed;
}

int stack_counters_choose(struct trace *trace, const struct setup *setup,
			  struct stack_counters *ret)
{
	auto_close int fd =
		tracefs_instance_file_open(trace->instance, "set_event", O_RDONLY | O_CLOEXEC);
	struct choice choice = { trace, setup, .chosen = ret };
	int err = fd < 0 ? last_errno() : 0;

	buf_add_char(&choice.enabled, '\n');
	if (!err)
		err = file_read_fd(fd, SET_EVENT_MAX_SIZE, &choice.enabled);
	if (!err && !(array_reserve(&ret->counters, MAX_STACK_COUNTERS) && choose_all(&choice)))
		err = -ENOMEM;
	buf_deinit(&choice.enabled);
	return err;
}

size_t stack_counters_list(struct stack_counters *chosen, struct error_log *log,
			   struct counter ret[MAX_STACK_COUNTERS])
{
	size_t count = 0;

	array_for_each(counter, &chosen->counters)
		if (counter->holder >= 0 || open_holder(counter, log))
			ret[count++] =
				(struct counter){ counter->name, tracepoint_attributes(counter->id),
						  counter->filter };
	return count;
}

void stack_counters_deinit(struct stack_counters *chosen)
{
	array_for_each(counter, &chosen->counters)
		close_guarded(&counter->holder);
	array_deinit(&chosen->counters);
	array_deinit(&chosen->events);
	buf_deinit(&chosen->leads);
	arena_deinit(&chosen->strings);
	*chosen = (struct stack_counters){ 0 };
}

bool stack_counters_are_same(const struct stack_counters *a, const struct stack_counters *b)
{
	if (a->events.count != b->events.count)
		return false;
	for (size_t i = 0; i < a->events.count; i++)
		if (a->events.items[i].type != b->events.items[i].type ||
		    a->events.items[i].tracepoint != b->events.items[i].tracepoint)
			return false;
	return true;
}
