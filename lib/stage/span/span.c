// SPDX-License-Identifier: LGPL-2.1-or-later
#include "stage/span/span.h"

#include "source/kernel/architecture.h"
#include "source/types.h"
#include "stage/span/matcher.h"

static const struct kind *const kinds[SPAN_PAIR] = {
	[SPAN_SYSCALL] = &syscall_kind,	  [SPAN_RUNQUEUE] = &runqueue_kind,
	[SPAN_OFFCPU] = &offcpu_kind,	  [SPAN_ONCPU] = &oncpu_kind,
	[SPAN_BLOCK] = &block_kind,	  [SPAN_IRQ] = &irq_kind,
	[SPAN_SOFTIRQ] = &softirq_kind,	  [SPAN_WORK] = &work_kind,
	[SPAN_FUNCTION] = &function_kind, [SPAN_MARKER] = &marker_kind,
};

struct binding {
	bool is_made;
	struct bound_rule *rules;
};

#define KNOWN_IDS 256

/* Most events take no part, and this tells so with no look at their type. */
struct known_id {
	uint64_t key;
	struct bound_rule *rules;
};

struct span_stage {
	struct stage stage;
	struct matcher matcher;
	const struct span_choice *choice;
	struct type_list types; /* those in use at open */
	ARRAY(struct binding) by_type;
	struct known_id known_ids[KNOWN_IDS];
	unsigned int roles_met;
};

static struct kind kind_of(const struct span_choice *choice)
{
	return choice->kind == SPAN_PAIR ? pair_kind(choice) : *kinds[choice->kind];
}

enum span_reach span_reach(const struct span_choice *choice)
{
	return kind_of(choice).reach;
}

int span_each_event(const struct span_choice *choice, span_event_visitor *visit, void *context)
{
	struct kind kind = kind_of(choice);
	int stop = 0;

	for (const struct span_rule *rule = kind.rules; !stop && rule < kind.rules + KIND_MAX_RULES;
	     rule++)
		if (rule->events && rule->need != NOT_NEEDED)
			stop = visit(context, rule->events, rule->roles & BEGINS,
				     rule->need == NEEDED_FOR_FIELDS);
	return stop;
}

/* Gives the kind, and the types to find its events among. */
static int find_kind(struct instance *instance, const struct span_choice *choice, struct kind *kind,
		     struct type_list *types, struct error *error)
{
	*kind = kind_of(choice);
	if (choice->kind != SPAN_PAIR)
		return instance_list_types(instance, types, error);
	return instance_find_types(instance, kind->needs[BEGINNING], types, error)   ?:
		       instance_find_types(instance, kind->needs[END], types, error) ?:
		       pair_check(kind, types, error);
}

static unsigned int roles_of(const struct kind *kind, const struct event_type *type)
{
	struct bound_rule bound;
	unsigned int roles = 0;

	for (const struct span_rule *rule = kind->rules; rule < kind->rules + KIND_MAX_RULES;
	     rule++)
		if (rule_bind(kind, rule, type, &bound))
			roles |= rule->roles;
	return roles;
}

/* The types of spans. */

static int add_type(const struct layout_request *request, struct type_list *list,
		    struct error *error)
{
	struct span_layout layout;
	int err = span_layout_init(&layout, request, error);

	span_layout_deinit(&layout);
	return err || array_add(list, layout.type) ? err : fail_no_memory(error);
}

int span_add_plain_type(struct instance *instance, const struct span_choice *choice,
			struct type_list *list, struct error *error)
{
	struct layout_request request = { instance->source->catalog, span_event_name(choice->kind),
					  kind_of(choice).shape, .counts_nanoseconds = true };

	return add_type(&request, list, error);
}

int span_list_types(struct instance *instance, const struct span_choice *choice,
		    struct type_list *list, struct error *error)
{
	struct layout_request request = { instance->source->catalog, span_event_name(choice->kind),
					  .counts_nanoseconds = true };
	auto_array struct type_list types = { 0 };
	const struct event_type *firsts[2] = { 0 };
	size_t counts[2] = { 0 };
	struct kind kind;
	int err = find_kind(instance, choice, &kind, &types, error);

	if (err)
		return err;
	request.shape = kind.shape;
	if (kind.shape->inheritance == INHERITS_NOTHING)
		return add_type(&request, list, error);
	array_for_each(type, &types)
		for (enum span_side side = BEGINNING; side <= END; side++)
			if (roles_of(&kind, *type) & 1 << side && !counts[side]++)
				firsts[side] = *type;
	if (choice->kind != SPAN_PAIR || counts[BEGINNING] != 1 || counts[END] != 1)
		err = add_type(&request, list, error);
	if (choice->kind == SPAN_PAIR && !(firsts[BEGINNING] && firsts[END]))
		return err;

	/* Two globs can have a great many pairs, but each event's fields need to show just once. */
	array_for_each(type, &types) {
		for (enum span_side side = BEGINNING; !err && side <= END; side++) {
			if (!(roles_of(&kind, *type) & 1 << side) ||
			    (side == END && (choice->kind != SPAN_PAIR || *type == firsts[END])))
				continue;
			memcpy(request.sides, firsts, sizeof(firsts));
			request.sides[side] = *type;
			err = add_type(&request, list, error);
		}
	}
	return err;
}

/* Matching. */

/* A pid that comes round again is wanted only if its new parent is. */
static void note_fork(struct matcher *matcher, struct edge *edge)
{
	pid_set_put(matcher->tasks, (int32_t)edge_number(edge, 0),
		    matcher_wants(matcher, edge->task.pid));
}

static const struct span_rule fork_rule = { BIRTH_SYSTEM ":" BIRTH_NAME,
					    .apply = note_fork,
					    { "pid" } };

static int bind_type(struct span_stage *spans, const struct event_type *type)
{
	const struct kind *kind = &spans->matcher.kind;
	struct bound_rule **link, bound;

	while (spans->by_type.count <= type->index)
		if (!array_add(&spans->by_type, (struct binding){ 0 }))
			return -ENOMEM;
	spans->by_type.items[type->index].is_made = true;
	link = &spans->by_type.items[type->index].rules;
	for (size_t i = 0; i < KIND_MAX_RULES + !!spans->matcher.tasks; i++) {
		if (!rule_bind(kind, i < KIND_MAX_RULES ? &kind->rules[i] : &fork_rule, type,
			       &bound))
			continue;
		if (kind->learn)
			kind->learn(&bound, &spans->types);
		*link = malloc(sizeof(bound));
		if (!*link)
			return -ENOMEM;
		**link = bound;
		link = &(*link)->next;
		spans->roles_met |= bound.rule->roles;
	}
	return 0;
}

static int learn_id(struct span_stage *spans, struct item item, struct known_id *known)
{
	const struct event_type *type = item_record(item).type;

	if (type &&
	    (type->index >= spans->by_type.count || !spans->by_type.items[type->index].is_made) &&
	    bind_type(spans, type))
		return -ENOMEM;
	known->rules = type ? spans->by_type.items[type->index].rules : NULL;
	return 0;
}

static inline int match(struct span_stage *spans, const struct item *item)
{
	const struct block *block = item->block;
	const uint8_t *payload = block->data + item->entry->offset;
	uint16_t id = load_u16(block->abi, payload);
	uint64_t key = ((uint64_t)block->generation << 16 | id) + 1;
	struct known_id *known = &spans->known_ids[id % KNOWN_IDS];
	struct matcher *matcher = &spans->matcher;

	if (unlikely(known->key != key)) {
		if (learn_id(spans, *item, known))
			return -ENOMEM;
		known->key = key;
	}
	for (struct bound_rule *rule = known->rules; rule; rule = rule->next) {
		struct edge edge = { rule,
				     { rule->type, payload, item->entry->size },
				     item->entry->time,
				     0,
				     block->origin.cpu,
				     *item_task(*item) };

		matcher->item = item;
		if (likely(edge.record.size >= rule->min_size))
			rule->rule->apply(matcher, &edge);
		else
			visibility_blink(&matcher->visibility, edge.cpu);
	}
	return matcher->err;
}

static void tell_of_lack(const struct span_stage *spans, unsigned int roles)
{
	const char *const *needs = spans->matcher.kind.needs;
	struct error_log *log = spans->matcher.instance->source->log;

	if (instance_is_started(spans->matcher.instance)) {
		if (!roles)
			error_log_add(log, "%s: none occurred during the trace",
				      spans->choice->written);
	} else if (!roles && strcmp(needs[BEGINNING], needs[END]) != 0) {
		error_log_add(log, "%s needs %s, and %s; the trace has neither",
			      spans->choice->written, needs[BEGINNING], needs[END]);
	} else if (roles != (BEGINS | ENDS)) {
		error_log_add(log, "%s needs %s, which the trace lacks", spans->choice->written,
			      needs[roles & BEGINS ? END : BEGINNING]);
	}
}

static void tell_of_trouble(struct span_stage *spans)
{
	struct matcher *matcher = &spans->matcher;
	struct error_log *log = matcher->instance->source->log;

	if (matcher->pairing.has_overflowed)
		error_log_add(
			log,
			"%s: over %d spans or %zu MiB were open at once, or over %d within each other; the oldest are counted as unpaired",
			spans->choice->written, MAX_OPEN_SPANS, MAX_OPEN_BYTES / MIB, MAX_NESTING);
	if (matcher->has_bystanders)
		error_log_add(
			log,
			"%s: the trace lacks some tasks' switches, such as its recorder's or those outside set_event_pid; their spans are counted as unpaired",
			spans->choice->written);
	matcher->pairing.has_overflowed = matcher->has_bystanders = false;
}

static int process(struct stage *stage, const struct batch *in, bool is_last, struct batch *out)
{
	struct span_stage *spans = container_of(stage, struct span_stage, stage);
	struct matcher *matcher = &spans->matcher;
	int err = visibility_survey(&matcher->visibility, in), flush_err;

	matcher->in = in;
	matcher->out = out;
	out->source_id = 0;
	printer_use(matcher->printer, in->symtab, NULL);
	span_writer_start(&matcher->writer, out);
	for (size_t i = 0; !err && i < in->count; i++) {
		const struct item *item = &in->items[i];

		visibility_reach(&matcher->visibility, item);
		if (likely(!entry_is_gap(item->entry)))
			err = match(spans, item);
		else if (!array_add(out, *item))
			err = -ENOMEM;
		visibility_pass(&matcher->visibility, item, i);
	}
	flush_err = span_writer_flush(&matcher->writer, out);
	if (is_last) {
		pairing_clear(&matcher->pairing);
		tell_of_lack(spans, spans->roles_met);
		if (matcher->kind.conclude)
			matcher->kind.conclude(matcher);
	}
	tell_of_trouble(spans);
	out->unpaired += matcher->pairing.unpaired;
	matcher->pairing.unpaired = 0;
	return err ?: matcher->text.failed ? -ENOMEM : flush_err;
}

static void destroy(struct stage *stage)
{
	struct span_stage *spans = container_of(stage, struct span_stage, stage);
	struct matcher *matcher = &spans->matcher;

	pairing_clear(&matcher->pairing);
	array_for_each(binding, &spans->by_type) {
		for (struct bound_rule *rule = binding->rules, *next; rule; rule = next) {
			next = rule->next;
			array_for_each(known, &rule->layouts)
				span_layout_deinit(&known->layout);
			array_deinit(&rule->layouts);
			free(rule);
		}
	}
	array_deinit(&spans->by_type);
	array_deinit(&spans->types);
	visibility_deinit(&matcher->visibility);
	span_writer_deinit(&matcher->writer);
	printer_destroy(matcher->printer);
	buf_deinit(&matcher->text);
	free(matcher->occupants);
	free(matcher->tasks);
	free(spans);
}

static bool take_tasks(struct matcher *matcher, const struct scope *scope)
{
	if (!scope || !scope->tasks.count)
		return true;
	matcher->tasks = calloc(1, sizeof(*matcher->tasks));
	for (size_t i = 0; matcher->tasks && i < scope->tasks.count; i++)
		pid_set_put(matcher->tasks, scope->tasks.items[i], true);
	return matcher->tasks;
}

static int start(struct span_stage *spans, struct reader *reader, struct error *error)
{
	struct matcher *matcher = &spans->matcher;
	struct source *source = matcher->instance->source;
	unsigned int roles = 0;
	int err = find_kind(matcher->instance, spans->choice, &matcher->kind, &spans->types, error);

	if (err)
		return err;
	if (visibility_init(&matcher->visibility, reader_streams(reader)) ||
	    span_writer_init(&matcher->writer, source->catalog, matcher->visibility.cpu_count))
		return fail_no_memory(error);
	matcher->printer = printer_create(source->catalog);
	matcher->occupants = calloc(matcher->visibility.cpu_count + 1, sizeof(struct occupant));
	if (!matcher->printer || !matcher->occupants ||
	    !take_tasks(matcher, matcher->instance->scope))
		return fail_no_memory(error);
	matcher->is_for_some_tasks =
		matcher->tasks || query_has(reader_query(reader), KEY_PICKS_TASKS);
	if (spans->choice->kind == SPAN_SYSCALL)
		matcher->architecture = source_architecture(source);
	/* A file that ends can go by the events that it has met. Markers are never enabled. */
	if (!reader_is_endless(reader) || spans->choice->kind == SPAN_MARKER)
		return 0;
	array_for_each(type, &spans->types)
		roles |= roles_of(&matcher->kind, *type);
	tell_of_lack(spans, roles);
	return 0;
}

int span_stage_create(struct reader *reader, struct stage **ret, struct error *error)
{
	static const struct stage_ops ops = { process, destroy };
	struct span_stage *spans = calloc(1, sizeof(*spans));
	int err;

	if (!spans)
		return fail_no_memory(error);
	spans->stage.ops = &ops;
	spans->choice = reader_query(reader)->span;
	spans->matcher.name = span_event_name(spans->choice->kind);
	spans->matcher.instance = reader_instance(reader);
	spans->matcher.clock = reader_streams(reader)->clock;
	err = start(spans, reader, error);
	if (err)
		destroy(&spans->stage);
	else
		*ret = &spans->stage;
	return err;
}
