// SPDX-License-Identifier: LGPL-2.1-or-later
#include <fnmatch.h>

#include "decode/format/builtin_formats.h"
#include "decode/print/eval.h"
#include "filter/names.h"

#define GLOB_SUBJECT_SIZE (4 * KIB)

enum subject {
	SUBJECT_INTEGER,
	SUBJECT_NAMED_INTEGER,
	SUBJECT_STRING,
	SUBJECT_KERNEL_STRING, /* a char pointer */
	SUBJECT_FUNCTION,
	SUBJECT_CPUMASK,
	SUBJECT_CPU,
	SUBJECT_COMM,
	SUBJECT_NAME, /* of the task whose pid a field holds */
	SUBJECT_TASK_FIELD,
	SUBJECT_FRAME_FIELD,
};

struct binding {
	enum subject subject;
	const struct field *field;
	const struct expr *test; /* of SUBJECT_NAMED_INTEGER */
};

struct bound_filter {
	const struct filter *filter;
	struct arena tests;
	struct binding bindings[]; /* by comparison */
};

struct candidate {
	struct item item;
	struct record record;
	struct filter_context *context;
};

static bool is_one_of(const char *name, const char *a, const char *b, const char *c)
{
	return !strcmp(name, a) || !strcmp(name, b) || !strcmp(name, c);
}

/* A span's errno is a name, so errno!=0 would be true of every call. */
static bool numbers_an_errno(const struct filter_node *node, const struct event_type *type)
{
	return node->kind == OPERAND_NUMBER && !strcmp(type->system, SPAN_SYSTEM) &&
	       !strcmp(node->field, "errno");
}

static bool is_unknown_text(const struct filter_node *node)
{
	return has_text(node) && node->op != FILTER_GLOB && !strcmp(node->text, UNKNOWN_TEXT);
}

/* Whether the comparison is of numbers. */
static bool is_numeric(const struct filter_node *node, enum subject subject)
{
	if (subject == SUBJECT_TASK_FIELD)
		return node->task_field->kind != TASK_FIELD_TEXT && !node->wants_comm &&
		       !is_unknown_text(node);
	return subject == SUBJECT_INTEGER || subject == SUBJECT_CPU;
}

static bool find_task_field(const struct filter_node *node, struct binding *ret)
{
	ret->subject = strcmp(node->task_field->name, "comm") ? SUBJECT_TASK_FIELD : SUBJECT_COMM;
	if (node->wants_function || (node->wants_comm && node->task_field->kind != TASK_FIELD_PID))
		return false;
	return is_numeric(node, ret->subject) ? node->kind == OPERAND_NUMBER :
						node->kind != OPERAND_CPUS;
}

/* @field is the event's own of that name, or NULL. */
static bool means_frame(const struct filter_node *node, const struct field *field,
			field_set unshadowed)
{
	if (node->is_of_stack)
		return !field || !field_is_number(field);
	return node->frame_field && !field && unshadowed & frame_field_bit(node->frame_field) &&
	       !node->wants_comm && !node->wants_function;
}

static bool find_subject(const struct filter_node *node, const struct event_type *type,
			 field_set unshadowed, struct binding *ret)
{
	const struct field *field = ret->field = event_type_field(type, node->field);
	bool is_text = has_text(node);

	if (means_frame(node, field, unshadowed)) {
		ret->subject = SUBJECT_FRAME_FIELD;
		return is_text;
	}
	if (node->is_of_task ||
	    (!field && node->task_field && unshadowed & task_field_bit(node->task_field) &&
	     strcmp(node->field, "comm") != 0))
		return find_task_field(node, ret);
	if (node->wants_comm) {
		ret->subject = SUBJECT_NAME;
		return field && field->kind == FIELD_INTEGER && node->kind != OPERAND_CPUS &&
		       !node->wants_function;
	}
	if (field && is_text && field->kind == FIELD_POINTER)
		field = ret->field = syscall_string_of(type, field) ?: field;
	if (!field) {
		ret->subject = is_text ? SUBJECT_COMM : SUBJECT_CPU;
		return is_text ? is_one_of(node->field, "comm", "COMM", "common_comm") :
				 is_one_of(node->field, "cpu", "CPU", "common_cpu");
	}
	switch (field->kind) {
	case FIELD_STRING:
		ret->subject = SUBJECT_STRING;
		return node->kind != OPERAND_CPUS && !numbers_an_errno(node, type);
	case FIELD_INTEGER:
	case FIELD_POINTER:
		ret->subject = node->wants_function ? SUBJECT_FUNCTION :
			       is_text		    ? SUBJECT_KERNEL_STRING :
						      SUBJECT_INTEGER;
		return ret->subject != SUBJECT_KERNEL_STRING || field->kind == FIELD_POINTER;
	default:
		ret->subject = SUBJECT_CPUMASK;
		return node->kind == OPERAND_CPUS && field->kind == FIELD_ARRAY;
	}
}

/* NOLINTBEGIN(misc-no-recursion): bounded by FILTER_MAX_DEPTH */

/* As in the kernel, one comparison that makes no sense for a type spoils the whole filter. */
static bool bind_node(const struct filter_node *node, const struct event_type *type,
		      const struct filter_scope *scope, struct bound_filter *bound)
{
	struct binding *binding = &bound->bindings[node->index];
	bool is_equality = node->op == FILTER_EQ || node->op == FILTER_NE;

	if (node->operands) {
		for (node = node->operands; node; node = node->next)
			if (!bind_node(node, type, scope, bound))
				return false;
		return true;
	}
	if (compares_names(node, event_type_field(type, node->field))) {
		binding->subject = SUBJECT_NAMED_INTEGER;
		binding->test = names_test(node, scope, type, &bound->tests);
		return binding->test;
	}
	if (node->is_list || !find_subject(node, type, scope->unshadowed, binding))
		return false;
	if (node->kind == OPERAND_CPUS)
		return is_equality || node->op == FILTER_BITS;
	if (is_numeric(node, binding->subject))
		return node->op != FILTER_GLOB;
	return is_equality || node->op == FILTER_GLOB;
}

static bool compare_integer(const struct filter_node *node, uint64_t value, unsigned int size,
			    bool is_signed)
{
	uint64_t bias = is_signed ? UINT64_C(1) << 63 : 0;
	uint64_t a = c_narrow(value, size, is_signed), b = c_narrow(node->number, size, is_signed);

	if (node->kind == OPERAND_CPUS) {
		bool is_member = cpu_set_has(node->cpus, a);

		if (node->op == FILTER_BITS)
			return is_member;
		return (is_member && cpu_set_count(node->cpus) == 1) == (node->op == FILTER_EQ);
	}
	switch (node->op) {
	case FILTER_LE:
		return a + bias <= b + bias;
	case FILTER_LT:
		return a + bias < b + bias;
	case FILTER_GE:
		return a + bias >= b + bias;
	case FILTER_GT:
		return a + bias > b + bias;
	case FILTER_BITS:
		return a & b;
	default:
		return (a == b) == (node->op == FILTER_EQ);
	}
}

static bool is_negated(const struct filter_node *node)
{
	return node->op == FILTER_NE || (node->op == FILTER_GLOB && *node->text == '!');
}

static bool compare_glob(const struct filter_node *node, const char *subject)
{
	return !fnmatch(node->text + is_negated(node), subject, 0) != is_negated(node);
}

static bool compare_text(const struct filter_node *node, const void *text, size_t len)
{
	char subject[GLOB_SUBJECT_SIZE];

	if (node->op != FILTER_GLOB)
		return (len == strlen(node->text) && !memcmp(text, node->text, len)) !=
		       is_negated(node);
	/* A byte past a record's field can be read, and a long argv has a NUL there. */
	if (len >= sizeof(subject) && !((const char *)text)[len])
		return compare_glob(node, text);
	*(char *)mempcpy(subject, text, MIN(len, sizeof(subject) - 1)) = '\0';
	return compare_glob(node, subject);
}

static bool compare_name(const struct filter_node *node, const char *name)
{
	return name && compare_text(node, name, strlen(name));
}

/* The idle task has one name in the text and another in the kernel, and either will do. */
static bool compare_comm(const struct filter_node *node, struct item event)
{
	bool result = compare_name(node, task_display_name(item_task(event)));
	char name[TASK_NAME_SIZE];

	if (item_task(event)->pid || result != is_negated(node))
		return result;
	return compare_name(node, idle_task_name(event.block->origin.cpu, name));
}

/* The operand is a function's name, or any address within it. */
static bool compare_function(const struct filter_node *node, uint64_t address,
			     struct symtab *symtab)
{
	struct symbol symbol, wanted;
	bool is_known = symtab_symbol(symtab, NULL, address, &symbol);

	if (node->kind != OPERAND_NUMBER)
		return compare_name(node, is_known ? symbol.name : "");
	return (is_known && symtab_symbol(symtab, NULL, node->number, &wanted) &&
		address - symbol.offset == node->number - wanted.offset) != is_negated(node);
}

static bool compare_cpumask(const struct filter_node *node, const struct record *record,
			    const struct field *field)
{
	unsigned int bits = 8 * field->element_size;
	size_t common = 0, total = 0;
	struct bytes mask;

	if (!record_bytes(record, field, &mask))
		return false;
	for (size_t cpu = 0; cpu < mask.len / field->element_size * bits; cpu++) {
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it has a type */
		uint64_t word = array_element(record->type->abi, field, mask, cpu / bits);
		bool is_set = word >> cpu % bits & 1;

		total += is_set;
		common += is_set && cpu_set_has(node->cpus, cpu);
	}
	if (node->op == FILTER_BITS)
		return common;
	return (common == total && common == cpu_set_count(node->cpus)) == (node->op == FILTER_EQ);
}

/* What is unknown equals nothing but "[unknown]", and fits no glob. */
static bool compare_unknown(const struct filter_node *node)
{
	return is_unknown_text(node) != is_negated(node);
}

static bool compare_name_of(const struct filter_node *node, uint64_t pid,
			    const struct candidate *event)
{
	struct filter_context *context = event->context;
	const char *name = task_name_of(context->tasks, event->item, (int32_t)pid, &context->names);

	return name ? compare_name(node, name) : compare_unknown(node);
}

static bool compare_task_value(const struct filter_node *node, struct task_value *value,
			       const struct candidate *event)
{
	if (!task_value_is_known(value))
		return compare_unknown(node);
	if (node->wants_comm)
		return compare_name_of(node, value->number, event);
	if (is_numeric(node, SUBJECT_TASK_FIELD))
		return compare_integer(node, value->number, 4, true);
	if (node->op == FILTER_GLOB)
		return compare_glob(node, buf_string(&value->text) ?: "");
	return compare_text(node, value->text.data ?: "", value->text.len);
}

/* The store takes a lock, and a command line can be long, so a task's result is kept. */
static bool compare_task_field(const struct filter_node *node, const struct candidate *event)
{
	struct filter_context *context = event->context;
	size_t slot = ((uint32_t)item_task(event->item)->pid + node->index * 7) % FILTER_CACHE_SIZE;
	struct cached_result *cached = &context->results[slot];
	struct task_value value = { 0 };

	if (cached->comparison == node && validity_covers(&cached->validity, event->item))
		return cached->is_true;
	task_field_read(node->task_field, context->tasks, event->item, &value);
	/* The name has times of its own. */
	*cached = (struct cached_result){ node->wants_comm ? NULL : node, value.validity,
					  compare_task_value(node, &value, event) };
	context->has_failed |= value.text.failed;
	buf_deinit(&value.text);
	return cached->is_true;
}

static bool compare_frame_field(const struct filter_node *node, const struct candidate *event)
{
	struct filter_context *context = event->context;
	const struct batch around = { .lookahead = context->lookahead };
	const struct stack_frame *frame;
	const char *text;

	if (stacks_innermost(stacks_among(&around, event->item, context->stacks), &context->frames,
			     &frame))
		context->has_failed = true;
	text = frame_field_read(node->frame_field, frame);
	return text ? compare_name(node, text) : compare_unknown(node);
}

static bool passes_test(const struct expr *test, const struct record *record)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it has a type */
	struct evaluation eval = { record->type->abi, .record = *record };

	return eval_integer(&eval, test) && !eval.is_unknown;
}

static bool compare(const struct filter_node *node, struct binding binding,
		    const struct candidate *event)
{
	const struct field *field = binding.field;
	struct bytes text;
	uint64_t value;

	switch (binding.subject) {
	case SUBJECT_NAMED_INTEGER:
		return passes_test(binding.test, &event->record);
	case SUBJECT_CPU:
		return compare_integer(node, event->item.block->origin.cpu, 4, true);
	case SUBJECT_COMM:
		return compare_comm(node, event->item);
	case SUBJECT_TASK_FIELD:
		return compare_task_field(node, event);
	case SUBJECT_FRAME_FIELD:
		return compare_frame_field(node, event);
	case SUBJECT_STRING:
		return record_string(&event->record, field, &text) &&
		       compare_text(node, text.data, text.len);
	case SUBJECT_CPUMASK:
		return compare_cpumask(node, &event->record, field);
	default:
		break;
	}
	if (!record_integer(&event->record, field, &value))
		return false;
	if (binding.subject == SUBJECT_NAME)
		return compare_name_of(node, value, event);
	if (binding.subject == SUBJECT_KERNEL_STRING)
		return compare_name(node, symtab_string(event->context->symtab, NULL, value));
	if (binding.subject == SUBJECT_FUNCTION)
		return compare_function(node, value, event->context->symtab);
	return compare_integer(node, value, field->element_size, field->is_signed);
}

static bool matches(const struct filter_node *node, const struct binding *bindings,
		    const struct candidate *event)
{
	bool decisive = node->op == FILTER_OR;

	if (!node->operands)
		return compare(node, bindings[node->index], event);
	if (node->op == FILTER_NOT)
		return !matches(node->operands, bindings, event);
	for (node = node->operands; node; node = node->next)
		if (matches(node, bindings, event) == decisive)
			return decisive;
	return !decisive;
}

/* Whether @node could be @result. */
static bool may_be(const struct filter_node *node, bool result, const char *field, const char *text)
{
	bool one_will_do = (node->op == FILTER_OR) == result;

	if (!node->operands)
		return strcmp(node->written_name, field) != 0 || !has_text(node) ||
		       compare_name(node, text) == result;
	if (node->op == FILTER_NOT)
		return may_be(node->operands, !result, field, text);
	for (node = node->operands; node; node = node->next)
		if (may_be(node, result, field, text) == one_will_do)
			return one_will_do;
	return !one_will_do;
}

/* NOLINTEND(misc-no-recursion) */

bool filter_may_match(const struct filter *filter, const char *field, const char *text)
{
	return may_be(filter->root, true, field, text);
}

int filter_bind(const struct filter *filter, const struct event_type *type,
		const struct filter_scope *scope, struct bound_filter **ret)
{
	struct bound_filter *bound =
		calloc(1, sizeof(*bound) + filter->comparison_count * sizeof(struct binding));
	int err;

	if (!bound)
		return -ENOMEM;
	bound->filter = filter;
	*ret = bind_node(filter->root, type, scope, bound) ? bound : NULL;
	if (*ret)
		return 0;
	err = bound->tests.failed ? -ENOMEM : 0;
	bound_filter_destroy(bound);
	return err;
}

bool filter_fits(const struct filter *filter, const struct event_type *type,
		 const struct filter_scope *scope)
{
	struct bound_filter *bound = NULL;
	bool fits = filter_bind(filter, type, scope, &bound) || bound;

	bound_filter_destroy(bound);
	return fits;
}

void bound_filter_destroy(struct bound_filter *bound)
{
	if (bound)
		arena_deinit(&bound->tests);
	free(bound);
}

bool bound_filter_matches(const struct bound_filter *bound, struct item item,
			  struct filter_context *context)
{
	return matches(bound->filter->root, bound->bindings,
		       &(struct candidate){ item, item_record(item), context });
}
