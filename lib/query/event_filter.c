// SPDX-License-Identifier: LGPL-2.1-or-later
#include "query/event_filter.h"

#include <fnmatch.h>

#include "query/call_needs.h"
#include "query/cgroups.h"
#include "source/kernel/architecture.h"
#include "source/kernel/task_table.h"
#include "syscall/readings.h"
#include "task/cgroups.h"
#include "task/descriptors.h"
#include "task/events.h"

enum verdict {
	VERDICT_NEVER,
	VERDICT_ALWAYS,
	VERDICT_DEPENDS,
};

/* What is left to ask of the events of one type. Immutable once made. */
struct rule {
	enum verdict verdict;
	bool may_be_unseen;
	size_t filter_count; /* all of the query's, but none for a reading */
	const struct field *other_pids[2];
	struct bound_filter *filters[]; /* one for each of the query's */
};

struct event_filter {
	const struct query *query;
	struct instance *instance;
	const struct pid_set *left_out; /* may be NULL */
	struct task_store *tasks;	/* borrowed; may be NULL */
	const char *cgroup;		/* as query_cgroup() gives it */
	unsigned int unseen_events;
	bool has_other_workers;
	bool keeps_switches;
	pointee_set kept_readings;
	bool keeps_descriptors; /* and so the events that those rest on */
	field_set unshadowed;

	pthread_mutex_t lock;
	/* By type index plus one: the first is for records of no known type. */
	ARRAY(struct rule *) rules;
	bool is_repeatable;
	struct task_table tgids; /* those that were looked up, with -1 for unknown */
};

static void identify_call(struct source *source, const char *name, struct call *call)
{
	architecture_identify_call(source_architecture(source), name, call);
}

static const char *name_error(struct source *source, int number)
{
	return errno_name(source_architecture(source), number);
}

struct filter_scope filter_scope_of(struct source *source, field_set unshadowed)
{
	return (struct filter_scope){ unshadowed, source->catalog, source, identify_call,
				      name_error };
}

/* Whether it has a view that an event's type does not settle. */
static bool looks_at_each_event(const struct query *query)
{
	return query->pids.count || query->tgids.count || query->comms.count ||
	       query->cgroups.count || query->filters.count;
}

int event_filter_create(const struct query *query, struct instance *instance, bool is_repeatable,
			struct event_filter **ret)
{
	const struct scope *scope = query != empty_query ? instance->scope : NULL;
	bool hides_records = instance_has_part_stacks(instance) ||
			     instance->source->has_switch_records ||
			     instance_has_readings(instance);
	/* Only our own readers of a started trace have no view. */
	unsigned int unseen =
		scope || !instance_is_started(instance) ? instance_unseen_events(instance) : 0;
	bool is_scoped = unseen || (scope && (scope->left_out || scope->followed));
	auto_array struct type_list types = { 0 };
	int err;

	*ret = NULL;
	if (!is_scoped && !hides_records && !query->events.count && !query->stacks &&
	    !looks_at_each_event(query))
		return 0;
	*ret = calloc(1, sizeof(**ret));
	if (!*ret)
		return -ENOMEM;
	(*ret)->query = query;
	(*ret)->instance = instance;
	(*ret)->cgroup = query_cgroup(query);
	(*ret)->left_out = scope ? scope->left_out : NULL;
	(*ret)->has_other_workers = scope && scope->followed;
	(*ret)->unseen_events = unseen;
	(*ret)->is_repeatable = is_repeatable;
	pthread_mutex_init(&(*ret)->lock, NULL);
	if (query->span || !query_may_omit_prefix(query, NAME_IN_FILTER))
		return 0;
	err = query_list_types(query, instance, &types, NULL);
	event_filter_use_types(*ret, &types);
	return err;
}

void event_filter_use_types(struct event_filter *filter, const struct type_list *types)
{
	if (filter)
		filter->unshadowed = fields_unshadowed(types);
}

bool event_filter_reads_stacks(const struct event_filter *filter)
{
	return filter && query_names_frame_field(filter->query, NAME_IN_FILTER, filter->unshadowed);
}

void event_filter_use_tasks(struct event_filter *filter, struct task_store *tasks)
{
	if (filter)
		filter->tasks = tasks;
}

void event_filter_keep_switches(struct event_filter *filter)
{
	if (filter)
		filter->keeps_switches = true;
}

void event_filter_keep_readings(struct event_filter *filter, pointee_set pointees)
{
	if (!filter)
		return;
	filter->kept_readings = pointees;
	filter->keeps_descriptors = query_exported_needs(filter->query).descriptors;
}

void event_filter_keep_readers(struct event_filter *filter)
{
	if (filter)
		filter->left_out = NULL;
}

static void rule_destroy(const struct event_filter *filter, struct rule *rule)
{
	for (size_t i = 0; rule && i < filter->query->filters.count; i++)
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

/* A filter that cannot apply to an event that is asked for by name is surely a mistake. */
static void explain_unmatchable(const struct event_filter *filter,
				const struct field_filter *unmatchable,
				const struct event_type *type)
{
	array_for_each(choice, &filter->query->events)
		if (choice->patterns.count == 1 && !strcmp(*choice->patterns.items, type->name))
			error_log_add(filter->instance->source->log,
				      "%s: %s has no such field, or not of that type",
				      unmatchable->written, type->name);
}

static bool is_unseen(const struct event_filter *filter, const struct event_type *type)
{
	return is_reading(type) || filter->unseen_events & TASK_EVENT_BIT(task_event_of(type));
}

/* Where stacks are events of their own, those of an unseen event are hidden with it. */
static bool is_stack_of_unseen(const struct event_filter *filter, struct item item)
{
	const struct event_type *type = item_record(item).type;

	while (type && type->stack && item.entry > item.block->entries) {
		item.entry--;
		type = entry_is_gap(item.entry) ? NULL : item_record(item).type;
	}
	return is_unseen(filter, type);
}

/* Whether any event of @type may pass, going by its name. NULL is a record of no known type. */
static bool shows_type(const struct event_filter *filter, const struct event_type *type)
{
	const struct query *query = filter->query;

	if (!type)
		return !query->events.count && !query->filters.count;
	if (is_reading(type))
		return pointees_in_type(type, NULL) & filter->kept_readings;
	if (filter->keeps_descriptors && descriptors_rest_on(type))
		return true;
	/* They are in the streams if another question of the same pass needs them. */
	if (filter->instance->source->has_switch_records &&
	    !strcmp(type->system, SWITCH_RECORD_SYSTEM))
		return false;
	/* A stack then goes with its event, and is not one of its own. */
	if (type->stack &&
	    (type->is_part || query->stacks || filter->instance->source->has_call_chains ||
	     event_filter_reads_stacks(filter)))
		return false;
	return !is_unseen(filter, type) && query_shows_event(query, type->system, type->name);
}

static struct rule *rule_create(const struct event_filter *filter, const struct event_type *type)
{
	struct filter_scope scope = filter_scope_of(filter->instance->source, filter->unshadowed);
	const struct query *query = filter->query;
	struct rule *rule =
		calloc(1, sizeof(*rule) + query->filters.count * sizeof(struct bound_filter *));

	if (!rule)
		return NULL;
	rule->verdict = VERDICT_NEVER;
	if (!shows_type(filter, type))
		return rule;
	rule->filter_count = is_reading(type) ? 0 : query->filters.count;
	for (size_t i = 0; i < rule->filter_count; i++) {
		if (filter_bind(query->filters.items[i].filter, type, &scope, &rule->filters[i])) {
			rule_destroy(filter, rule);
			return NULL;
		}
		if (!rule->filters[i]) {
			explain_unmatchable(filter, &query->filters.items[i], type);
			return rule;
		}
	}
	if (type)
		find_other_pids(type, rule->other_pids);
	rule->may_be_unseen = type && type->stack &&
			      (filter->unseen_events || instance_has_readings(filter->instance));
	if (filter->left_out || filter->has_other_workers || rule->may_be_unseen ||
	    looks_at_each_event(query))
		rule->verdict = VERDICT_DEPENDS;
	else
		rule->verdict = VERDICT_ALWAYS;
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

/* A live store knows only the tasks that the trace has shown, and this one may not have run yet. */
static int32_t find_tgid(struct event_filter *filter, int32_t pid, uint64_t time)
{
	const struct source_ops *ops = filter->instance->source->ops;
	int32_t tgid = task_store_find(filter->tasks, pid, time, NULL).tgid;

	if (tgid || !ops->look_up_tgid || pid < 0)
		return tgid;
	if (!filter->is_repeatable)
		return ops->look_up_tgid(filter->instance, pid);
	guard(&filter->lock);
	tgid = task_table_tgid(&filter->tgids, pid);
	if (!tgid) {
		tgid = ops->look_up_tgid(filter->instance, pid) ?: -1;
		task_table_set(&filter->tgids, &(struct task){ pid, .tgid = tgid });
	}
	return MAX(tgid, 0);
}

/* Whether a switch or a wake-up names one of @pids, beside the task that it ran in. */
static bool names_pids(struct event_filter *filter, const struct pid_list *pids, bool are_tgids,
		       const struct rule *rule, struct item item, const struct record *record)
{
	const struct task *task = item_task(item);
	uint64_t other;

	for (int i = 0; i < 2; i++) {
		int32_t pid;

		if (!rule->other_pids[i] || !record_integer(record, rule->other_pids[i], &other) ||
		    (pid = (int32_t)other) == task->pid)
			continue;
		if (are_tgids && pid)
			pid = find_tgid(filter, pid, item.entry->time) ?: pid;
		if (pid_list_has(pids, pid))
			return true;
	}
	return false;
}

/* A process has the pid of its first thread, so that one is known even if no tgid is. */
static inline bool concerns_pids(struct event_filter *filter, const struct pid_list *pids,
				 bool are_tgids, const struct rule *rule, struct item item,
				 const struct record *record)
{
	const struct task *task = item_task(item);

	if (pid_list_has(pids, are_tgids && task->tgid ? task->tgid : task->pid))
		return true;
	return (rule->other_pids[0] || rule->other_pids[1]) &&
	       names_pids(filter, pids, are_tgids, rule, item, record);
}

/*
 * Whether the event belongs only to the trace's readers. A switch or a wake-up is kept if it names
 * any other task, and any other event if it happens in an interrupt.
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

/* As with pid=, a switch or a wake-up concerns each task that it names. */
static bool concerns_cgroup(struct filter_pass *pass, const struct rule *rule, struct item item)
{
	const struct event_filter *filter = pass->filter;
	struct record record = item_record(item);
	uint64_t pid = item_task(item)->pid;
	bool is_member;

	if (!*filter->cgroup)
		return false;
	if (!pass->members && !(pass->members = calloc(1, sizeof(*pass->members)))) {
		pass->context.has_failed = true;
		return false;
	}
	is_member =
		task_is_member(filter->tasks, item, (int32_t)pid, filter->cgroup, pass->members);
	for (int i = 0; i < 2 && !is_member; i++)
		if (rule->other_pids[i] && record_integer(&record, rule->other_pids[i], &pid))
			is_member = task_is_member(filter->tasks, item, (int32_t)pid,
						   filter->cgroup, pass->members);
	pass->context.has_failed |= pass->members->cgroup.text.failed;
	return is_member;
}

static bool may_concern_cgroup(struct event_filter *filter, const struct rule *rule,
			       struct item item)
{
	auto_filter_pass struct filter_pass pass = { .filter = filter };

	return concerns_cgroup(&pass, rule, item) || pass.context.has_failed;
}

static bool lists_name(const struct string_list *globs, const char *name)
{
	array_for_each(glob, globs)
		if (!fnmatch(*glob, name, 0))
			return true;
	return false;
}

static bool name_passes(const struct event_filter *filter, const struct task *task)
{
	array_for_each(globs, &filter->query->comms)
		if (!lists_name(globs, task_display_name(task)))
			return false;
	return true;
}

static bool fields_pass(struct event_filter *filter, const struct rule *rule, struct item item,
			struct filter_context *context)
{
	const struct query *query = filter->query;
	struct record record = item_record(item);

	if (filter->left_out && !(filter->keeps_switches && rule->other_pids[1]) &&
	    is_left_out(filter->left_out, rule, item, &record))
		return false;
	if (filter->has_other_workers &&
	    scope_is_other_worker(filter->instance->scope, item_task(item)))
		return false;
	if (unlikely(rule->may_be_unseen) && is_stack_of_unseen(filter, item))
		return false;
	array_for_each(choice, &query->pids)
		if (!concerns_pids(filter, &choice->pids, false, rule, item, &record))
			return false;
	array_for_each(choice, &query->tgids)
		if (!concerns_pids(filter, &choice->pids, true, rule, item, &record))
			return false;
	for (size_t i = 0; i < rule->filter_count; i++)
		if (!bound_filter_matches(rule->filters[i], item, context))
			return false;
	return true;
}

bool event_filter_may_keep(struct event_filter *filter, struct item item, struct symtab *symtab)
{
	const struct rule *rule = filter ? find_rule(filter, item_record(item).type) : NULL;
	struct filter_context context;

	if (!rule)
		return true;
	if (rule->verdict == VERDICT_NEVER || !name_passes(filter, item_task(item)))
		return false;
	if (filter->cgroup && !may_concern_cgroup(filter, rule, item))
		return false;
	if (event_filter_reads_stacks(filter))
		return true;
	context = (struct filter_context){ symtab, .tasks = filter->tasks };
	return fields_pass(filter, rule, item, &context) || context.has_failed;
}

void filter_pass_init(struct filter_pass *pass, struct event_filter *filter, struct symtab *symtab,
		      const struct lookahead *lookahead)
{
	*pass = (struct filter_pass){ filter, .context = { symtab, .lookahead = *lookahead } };
	if (!filter)
		return;
	pass->context.tasks = filter->tasks;
	pass->context.stacks = filter->query->stacks ?: STACK_ANY;
	frame_table_reset(&pass->context.frames, symtab, NULL);
}

void filter_pass_deinit(struct filter_pass *pass)
{
	frame_table_reset(&pass->context.frames, NULL, NULL);
	membership_cache_destroy(take_ptr(pass->members));
}

static bool passes(struct filter_pass *pass, const struct rule *rule, struct item item)
{
	if (rule->verdict != VERDICT_DEPENDS)
		return rule->verdict == VERDICT_ALWAYS;
	if (unlikely(pass->filter->cgroup) && !concerns_cgroup(pass, rule, item))
		return false;
	if (!fields_pass(pass->filter, rule, item, &pass->context))
		return false;
	/* Events come in runs from one task, and globs are slow. */
	if (item_task(item) != pass->last_task) {
		pass->last_task = item_task(item);
		pass->last_task_passes = name_passes(pass->filter, pass->last_task);
	}
	return pass->last_task_passes;
}

/* The id is left in the record's byte order, since it only serves as a key. */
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
	bool keeps;

	use_generation(pass, event.block);
	rule = rule_for(pass, event, raw_id(event.block->data + event.entry->offset));
	keeps = rule && passes(pass, rule, event);
	return rule && !pass->context.has_failed ? keeps : -ENOMEM;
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
	return pass->context.has_failed ? NULL : to;
}
