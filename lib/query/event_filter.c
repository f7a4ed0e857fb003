// SPDX-License-Identifier: LGPL-2.1-or-later
#include "query/event_filter.h"

#include "source/event_pattern.h"

enum verdict {
	VERDICT_UNKNOWN,
	VERDICT_NEVER,
	VERDICT_ALWAYS,
	VERDICT_DEPENDS,
};

/* What is left to ask of the events of one type. */
struct rule {
	enum verdict verdict;
	const struct field *other_pids[2];
	struct bound_filter **filters; /* by the depth of their clause */
};

struct event_filter {
	const struct view *view;
	struct error_log *log;
	struct buf rules; /* by type index plus one: the first is for records of no known type */

	const struct task *last_task;
	bool last_task_passes;
};

int event_filter_create(const struct view *view, struct error_log *log, struct event_filter **ret)
{
	*ret = NULL;
	if (!view_has(view, VIEW_EVENT) && !view_has(view, VIEW_PID) &&
	    !view_has(view, VIEW_COMM) && !view_has(view, VIEW_FILTER))
		return 0;
	*ret = calloc(1, sizeof(**ret));
	if (!*ret)
		return -ENOMEM;
	(*ret)->view = view;
	(*ret)->log = log;
	return 0;
}

static void rule_deinit(const struct event_filter *event_filter, struct rule *rule)
{
	for (unsigned int i = 0; rule->filters && i <= event_filter->view->depth; i++)
		bound_filter_destroy(rule->filters[i]);
	free(rule->filters);
	*rule = (struct rule){ 0 };
}

void event_filter_destroy(struct event_filter *event_filter)
{
	if (!event_filter)
		return;
	for (size_t at = 0; at < event_filter->rules.len; at += sizeof(struct rule))
		rule_deinit(event_filter, (void *)(event_filter->rules.data + at));
	buf_deinit(&event_filter->rules);
	free(event_filter);
}

static bool names_type(const struct view *view, const struct event_type *type)
{
	const char *patterns = view->items.data;

	for (size_t at = 0; type && at < view->items.len; at += strlen(patterns + at) + 1)
		if (event_pattern_matches(patterns + at, type->system, type->name))
			return true;
	return false;
}

/* As set_event_pid has it, a switch concerns both its tasks, and a wake-up its target. */
static void find_other_pids(const struct event_type *type, const struct field *fields[2])
{
	if (event_type_is(type, "sched", "sched_switch")) {
		fields[0] = event_type_field(type, "prev_pid");
		fields[1] = event_type_field(type, "next_pid");
	} else if (event_type_is(type, "sched", "sched_waking") ||
		   event_type_is(type, "sched", "sched_wakeup") ||
		   event_type_is(type, "sched", "sched_wakeup_new")) {
		fields[0] = event_type_field(type, "pid");
	}
	for (int i = 0; i < 2; i++)
		if (fields[i] && fields[i]->kind != FIELD_INTEGER)
			fields[i] = NULL;
}

/* With only this event asked for, a filter that cannot apply to it is surely a slip. */
static void explain_misfit(const struct event_filter *event_filter, const struct view *filter,
			   const struct event_type *type)
{
	for (const struct view *view = event_filter->view; view; view = view->outer)
		if (view->key == VIEW_EVENT && view->items.len == strlen(type->name) + 1 &&
		    !strcmp(view->items.data, type->name))
			error_log_add(event_filter->log,
				      "%s: %s has no such field, or not of that type",
				      filter->clause, type->name);
}

static int make_rule(const struct event_filter *event_filter, const struct event_type *type,
		     struct rule *rule)
{
	rule->verdict = VERDICT_ALWAYS;
	if (type)
		find_other_pids(type, rule->other_pids);
	for (const struct view *view = event_filter->view; view; view = view->outer) {
		bool is_possible = view->key != VIEW_EVENT || names_type(view, type);

		if (view->key == VIEW_FILTER) {
			if (!rule->filters)
				rule->filters = calloc(event_filter->view->depth + 1,
						       sizeof(struct bound_filter *));
			if (!rule->filters ||
			    (type && filter_bind(view->filter, type, &rule->filters[view->depth])))
				return -ENOMEM;
			is_possible = rule->filters[view->depth];
			if (type && !is_possible)
				explain_misfit(event_filter, view, type);
		}
		if (!is_possible) {
			rule_deinit(event_filter, rule);
			rule->verdict = VERDICT_NEVER;
			break;
		}
		if (view->key == VIEW_FILTER || view->key == VIEW_PID || view->key == VIEW_COMM)
			rule->verdict = VERDICT_DEPENDS;
	}
	return 0;
}

static const struct rule *find_rule(struct event_filter *event_filter,
				    const struct event_type *type)
{
	size_t at = (type ? type->index + 1 : 0) * sizeof(struct rule);
	struct rule *rule;

	if (unlikely(at >= event_filter->rules.len)) {
		size_t more = at + sizeof(*rule) - event_filter->rules.len;

		if (!buf_try_reserve(&event_filter->rules, more))
			return NULL;
		buf_fill(&event_filter->rules, 0, more);
	}
	rule = (void *)(event_filter->rules.data + at);
	if (likely(rule->verdict) || !make_rule(event_filter, type, rule))
		return rule;
	rule_deinit(event_filter, rule);
	return NULL;
}

static bool lists_pid(const struct view *view, int32_t pid)
{
	const int32_t *pids = (const void *)view->items.data;

	for (size_t i = 0; i < view->items.len / sizeof(*pids); i++)
		if (pids[i] == pid)
			return true;
	return false;
}

static bool concerns_pids(const struct view *view, const struct rule *rule, struct item item,
			  const struct record *record)
{
	uint64_t pid;

	for (int i = 0; i < 2; i++)
		if (rule->other_pids[i] && record_integer(record, rule->other_pids[i], &pid) &&
		    lists_pid(view, (int32_t)pid))
			return true;
	return lists_pid(view, item_task(item)->pid);
}

/* Events come in runs from one task, and globs are slow. */
static bool name_passes(struct event_filter *event_filter, const struct task *task)
{
	if (task == event_filter->last_task)
		return event_filter->last_task_passes;
	event_filter->last_task = task;
	event_filter->last_task_passes = true;
	for (const struct view *view = event_filter->view; view; view = view->outer)
		if (view->key == VIEW_COMM && fnmatch(view->items.data, task_display_name(task), 0))
			event_filter->last_task_passes = false;
	return event_filter->last_task_passes;
}

static bool passes(struct event_filter *event_filter, const struct rule *rule, struct item item,
		   const struct record *record, struct symtab *symtab)
{
	for (const struct view *view = event_filter->view; view; view = view->outer) {
		if (view->key == VIEW_PID && !concerns_pids(view, rule, item, record))
			return false;
		if (view->key == VIEW_FILTER &&
		    !bound_filter_matches(rule->filters[view->depth], item, symtab))
			return false;
	}
	return name_passes(event_filter, item_task(item));
}

int event_filter_apply(struct event_filter *event_filter, struct batch *batch, size_t *first)
{
	size_t kept = *first, i;

	event_filter->last_task = NULL;
	for (i = kept; i < batch->count; i++) {
		struct item item = batch->items[i];

		if (likely(!entry_is_gap(item.entry))) {
			struct record record = item_record(item);
			const struct rule *rule = find_rule(event_filter, record.type);

			if (!rule)
				break;
			if (rule->verdict == VERDICT_NEVER ||
			    (rule->verdict == VERDICT_DEPENDS &&
			     !passes(event_filter, rule, item, &record, batch->symtab)))
				continue;
		}
		batch->items[kept++] = item;
	}
	*first = kept;
	while (i < batch->count)
		batch->items[kept++] = batch->items[i++];
	batch->count = kept;
	return *first < kept ? -ENOMEM : 0;
}
