// SPDX-License-Identifier: LGPL-2.1-or-later
#include "query/event_filter.h"

#include <fnmatch.h>

#include "block/tgids.h"

/* The clauses that an event's type settles, and those that need a look at each. */
#define BY_TYPE (VIEW_BIT(VIEW_EVENT) | VIEW_BIT(VIEW_STACK))
#define BY_EVENT \
	(VIEW_BIT(VIEW_PID) | VIEW_BIT(VIEW_TGID) | VIEW_BIT(VIEW_COMM) | VIEW_BIT(VIEW_FILTER))

enum verdict {
	VERDICT_NEVER,
	VERDICT_ALWAYS,
	VERDICT_DEPENDS,
};

/* What is left to ask of the events of one type. Immutable once made. */
struct rule {
	enum verdict verdict;
	const struct field *other_pids[2];
	struct bound_filter *filters[]; /* by the depth of their clause */
};

struct event_filter {
	const struct view *view;
	struct instance *instance;
	const struct pid_set *left_out; /* may be NULL */
	bool has_strangers;
	bool keeps_switches;

	pthread_mutex_t lock;
	/* By type index plus one: the first is for records of no known type. */
	ARRAY(struct rule *) rules;
	bool is_repeatable;
	struct task_table tgids; /* the answers so far, with -1 for unknown */
};

int event_filter_create(const struct view *view, struct instance *instance, bool is_repeatable,
			struct event_filter **ret)
{
	const struct scope *scope = view ? instance->scope : NULL;
	bool is_scoped = scope && (scope->left_out || scope->followed || scope->hides_births);

	*ret = NULL;
	if (!is_scoped && !instance->source->has_call_chains &&
	    !(view_keys(view) & (BY_TYPE | BY_EVENT)))
		return 0;
	*ret = calloc(1, sizeof(**ret));
	if (!*ret)
		return -ENOMEM;
	(*ret)->view = view;
	(*ret)->instance = instance;
	(*ret)->left_out = scope ? scope->left_out : NULL;
	(*ret)->has_strangers = scope && scope->followed;
	(*ret)->is_repeatable = is_repeatable;
	pthread_mutex_init(&(*ret)->lock, NULL);
	return 0;
}

void event_filter_keep_switches(struct event_filter *filter)
{
	if (filter)
		filter->keeps_switches = true;
}

void event_filter_keep_readers(struct event_filter *filter)
{
	if (filter)
		filter->left_out = NULL;
}

static size_t depth_count(const struct event_filter *filter)
{
	return filter->view ? filter->view->depth + 1 : 0;
}

static void rule_destroy(const struct event_filter *filter, struct rule *rule)
{
	for (unsigned int i = 0; rule && i < depth_count(filter); i++)
		bound_filter_destroy(rule->filters[i]);
	free(rule);
}

void event_filter_destroy(struct event_filter *filter)
{
	if (!filter)
		return;
	array_for_each(rule, &filter->rules)
		rule_destroy(filter, *rule);
	array_deinit(&filter->rules);
	task_table_deinit(&filter->tgids);
	free(filter);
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
static void explain_unmatchable(const struct event_filter *filter, const struct view *unmatchable,
				const struct event_type *type)
{
	for (const struct view *view = filter->view; view; view = view->outer)
		if (view->key == VIEW_EVENT && view->items.len == strlen(type->name) + 1 &&
		    !strcmp(view->items.data, type->name))
			error_log_add(filter->instance->source->log,
				      "%s: %s has no such field, or not of that type",
				      unmatchable->clause, type->name);
}

static struct rule *rule_create(const struct event_filter *filter, const struct event_type *type)
{
	struct rule *rule =
		calloc(1, sizeof(*rule) + depth_count(filter) * sizeof(struct bound_filter *));

	if (!rule)
		return NULL;
	if (type && ((type->stack && filter->instance->source->has_call_chains) ||
		     scope_hides(filter->instance->scope, type))) {
		rule->verdict = VERDICT_NEVER;
		return rule;
	}
	rule->verdict =
		filter->left_out || filter->has_strangers ? VERDICT_DEPENDS : VERDICT_ALWAYS;
	if (type)
		find_other_pids(type, rule->other_pids);
	for (const struct view *view = filter->view; view; view = view->outer) {
		bool is_possible = view->key != VIEW_EVENT ||
				   (type && view_names_event(view, type->system, type->name));

		/* A stack then goes with its event, and is not one of its own. */
		if (view->key == VIEW_STACK && type && type->stack)
			is_possible = false;
		if (view->key == VIEW_FILTER) {
			if (type && filter_bind(view->filter, type, &rule->filters[view->depth])) {
				rule_destroy(filter, rule);
				return NULL;
			}
			is_possible = rule->filters[view->depth];
			if (type && !is_possible)
				explain_unmatchable(filter, view, type);
		}
		if (!is_possible) {
			rule->verdict = VERDICT_NEVER;
			break;
		}
		if (VIEW_BIT(view->key) & BY_EVENT)
			rule->verdict = VERDICT_DEPENDS;
	}
	return rule;
}

static const struct rule *find_rule(struct event_filter *filter, const struct event_type *type)
{
	size_t index = type ? type->index + 1 : 0;

	guard(&filter->lock);
	while (filter->rules.count <= index)
		if (!array_add(&filter->rules, NULL))
			return NULL;
	if (!filter->rules.items[index])
		filter->rules.items[index] = rule_create(filter, type);
	return filter->rules.items[index];
}

/* A process has the pid of its first thread, so that one is known even if no tgid is. */
static bool lists_task(const struct view *view, int32_t pid, int32_t tgid)
{
	int32_t wanted = view->key == VIEW_TGID && tgid ? tgid : pid;

	array_for_each(listed, &view->pids)
		if (*listed == wanted)
			return true;
	return false;
}

static int32_t find_tgid(struct event_filter *filter, int32_t pid, uint64_t time)
{
	int32_t tgid;

	if (!filter->is_repeatable || !filter->instance->source->is_live)
		return instance_find_tgid(filter->instance, pid, time);
	guard(&filter->lock);
	tgid = tgids_find(&filter->tgids, pid);
	if (!tgid) {
		tgid = instance_find_tgid(filter->instance, pid, time) ?: -1;
		task_table_set(&filter->tgids, &(struct task){ pid, .tgid = tgid });
	}
	return MAX(tgid, 0);
}

static bool concerns_pids(struct event_filter *filter, const struct view *view,
			  const struct rule *rule, struct item item, const struct record *record)
{
	const struct task *task = item_task(item);
	uint64_t other;

	if (lists_task(view, task->pid, task->tgid))
		return true;
	for (int i = 0; i < 2; i++) {
		int32_t pid;

		if (!rule->other_pids[i] || !record_integer(record, rule->other_pids[i], &other) ||
		    (pid = (int32_t)other) == task->pid)
			continue;
		if (lists_task(view, pid,
			       view->key == VIEW_TGID && pid ?
				       find_tgid(filter, pid, item.entry->time) :
				       0))
			return true;
	}
	return false;
}

/*
 * A switch or a wake-up is of the tasks that it names, and another task may need to be told of it.
 * What else happens in an interrupt is nobody's own.
 */
static bool is_left_out(const struct pid_set *left_out, const struct rule *rule, struct item item,
			const struct record *record)
{
	const struct task *task = item_task(item);
	bool names_any = false;
	uint64_t pid;

	if (!rule->other_pids[0])
		return (pid_set_has(left_out, task->pid) || pid_set_has(left_out, task->tgid)) &&
		       !record_is_in_interrupt(record);
	for (int i = 0; i < 2; i++) {
		if (!rule->other_pids[i] || !record_integer(record, rule->other_pids[i], &pid) ||
		    !pid)
			continue;
		if (!pid_set_has(left_out, (int32_t)pid))
			return false;
		names_any = true;
	}
	return names_any;
}

static bool lists_name(const struct view *view, const char *name)
{
	view_for_each_item(glob, view)
		if (!fnmatch(glob, name, 0))
			return true;
	return false;
}

static bool name_passes(const struct event_filter *filter, const struct task *task)
{
	for (const struct view *view = filter->view; view; view = view->outer)
		if (view->key == VIEW_COMM && !lists_name(view, task_display_name(task)))
			return false;
	return true;
}

static bool fields_pass(struct event_filter *filter, const struct rule *rule, struct item item,
			struct symtab *symtab)
{
	struct record record = item_record(item);

	if (filter->left_out && !(filter->keeps_switches && rule->other_pids[1]) &&
	    is_left_out(filter->left_out, rule, item, &record))
		return false;
	if (filter->has_strangers && scope_has_stranger(filter->instance->scope, item_task(item)))
		return false;
	for (const struct view *view = filter->view; view; view = view->outer) {
		if ((view->key == VIEW_PID || view->key == VIEW_TGID) &&
		    !concerns_pids(filter, view, rule, item, &record))
			return false;
		if (view->key == VIEW_FILTER &&
		    !bound_filter_matches(rule->filters[view->depth], item, symtab))
			return false;
	}
	return true;
}

bool event_filter_may_keep(struct event_filter *filter, struct item item, struct symtab *symtab)
{
	const struct rule *rule = filter ? find_rule(filter, item_record(item).type) : NULL;

	return !rule ||
	       (rule->verdict != VERDICT_NEVER && fields_pass(filter, rule, item, symtab) &&
		name_passes(filter, item_task(item)));
}

void filter_pass_init(struct filter_pass *pass, struct event_filter *filter, struct symtab *symtab)
{
	*pass = (struct filter_pass){ .filter = filter, .symtab = symtab };
}

static bool passes(struct filter_pass *pass, const struct rule *rule, struct item item)
{
	if (rule->verdict != VERDICT_DEPENDS)
		return rule->verdict == VERDICT_ALWAYS;
	if (!fields_pass(pass->filter, rule, item, pass->symtab))
		return false;
	/* Events come in runs from one task, and globs are slow. */
	if (item_task(item) != pass->last_task) {
		pass->last_task = item_task(item);
		pass->last_task_passes = name_passes(pass->filter, pass->last_task);
	}
	return pass->last_task_passes;
}

/* In whatever byte order it has, since it only serves as a key. */
static uint32_t raw_id(const uint8_t *payload)
{
	return load_u16((struct abi){ .big_endian = HOST_BIG_ENDIAN }, payload);
}

/* NULL if out of memory. */
static const struct rule *rule_for(struct filter_pass *pass, struct item item, uint32_t id)
{
	struct cached_rule *cached = &pass->rules[id % RULE_CACHE_SIZE];

	if (unlikely(cached->id_plus_one != id + 1)) {
		const struct rule *rule = find_rule(pass->filter, item_record(item).type);

		if (!rule)
			return NULL;
		*cached = (struct cached_rule){ id + 1, rule->verdict == VERDICT_NEVER ? id + 1 : 0,
						rule };
	}
	return cached->rule;
}

static void use_generation(struct filter_pass *pass, const struct block *block)
{
	if (unlikely(block->generation != pass->generation))
		memset(pass->rules, 0, sizeof(pass->rules));
	pass->generation = block->generation;
}

int filter_pass_keeps(struct filter_pass *pass, struct item event)
{
	const struct rule *rule;

	use_generation(pass, event.block);
	rule = rule_for(pass, event, raw_id(event.block->data + event.entry->offset));
	return rule ? passes(pass, rule, event) : -ENOMEM;
}

struct item *filter_pass_select(struct filter_pass *pass, const struct run *run, bool is_backward,
				struct item *to)
{
	const struct block *block = run->block;
	const struct block_entry *first = run->first;
	const ptrdiff_t step = is_backward ? -1 : 1, end = step * (ptrdiff_t)run->count;
	const uint8_t *data = block->data;

	use_generation(pass, block);
	for (ptrdiff_t at = 0; at != end; at += step) {
		struct item item = { block, first + at };

		if (likely(!entry_is_gap(item.entry))) {
			uint32_t id = raw_id(data + item.entry->offset);
			const struct rule *rule;

			if (pass->rules[id % RULE_CACHE_SIZE].unwanted_plus_one == id + 1)
				continue;
			rule = rule_for(pass, item, id);
			if (!rule)
				return NULL;
			if (!passes(pass, rule, item))
				continue;
		}
		*to++ = item;
	}
	return to;
}
