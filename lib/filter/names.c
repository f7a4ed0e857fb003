// SPDX-License-Identifier: LGPL-2.1-or-later
#include "filter/names.h"

#include "base/nearest.h"

/* More than this of a field's names are not listed. */
#define MAX_LISTING_SIZE 160

static const struct vocabulary *const vocabularies[] = { &shown_names, &argument_names,
							 &signal_names, &error_names };

/* Putting tests together. */

const struct expr *test_constant(struct expr_pool *pool, bool is_true)
{
	return expr_constant(pool, is_true, C_INT);
}

const struct expr *test_both(struct expr_pool *pool, const struct expr *a, const struct expr *b)
{
	if (a->kind == EXPR_CONSTANT)
		return a->value ? b : a;
	if (b->kind == EXPR_CONSTANT)
		return b->value ? a : b;
	return expr_binary(pool, OP_LOGICAL_AND, a, b);
}

const struct expr *test_either(struct expr_pool *pool, const struct expr *a, const struct expr *b)
{
	if (a->kind == EXPR_CONSTANT)
		return a->value ? a : b;
	if (b->kind == EXPR_CONSTANT)
		return b->value ? b : a;
	return expr_binary(pool, OP_LOGICAL_OR, a, b);
}

const struct expr *test_not(struct expr_pool *pool, const struct expr *test)
{
	return expr_binary(pool, OP_EQ, test, test_constant(pool, false));
}

const struct expr *test_bits(struct expr_pool *pool, const struct expr *value, uint64_t mask,
			     uint64_t bits)
{
	struct c_type word = c_unsigned(sizeof(mask));

	value = expr_binary(pool, OP_AND, expr_cast(pool, value, word),
			    expr_constant(pool, mask, word));
	return expr_binary(pool, OP_EQ, value, expr_constant(pool, bits, word));
}

/* From a comparison to its test. */

bool compares_names(const struct filter_node *node, const struct field *field)
{
	return field && field->kind == FIELD_INTEGER && has_text(node) && !node->is_of_task &&
	       !node->is_of_stack && !node->wants_comm && !node->wants_function;
}

static bool split(const char *text, struct arena *arena, struct name_list *ret)
{
	for (ret->count = 0; ret->count < MAX_NAMES; text += strcspn(text, "|") + 1) {
		size_t len;

		text += strspn(text, " ");
		for (len = strcspn(text, "|"); len && text[len - 1] == ' ';)
			len--;
		ret->items[ret->count] = arena_copy(arena, text, len);
		if (!len || !ret->items[ret->count++])
			return false;
		if (!strchr(text, '|'))
			return true;
	}
	return false;
}

static const struct expr *find_test(const struct named_field *named, const struct name_list *names,
				    bool is_exact)
{
	const struct expr *test = NULL;

	for (size_t i = 0; !test && i < ARRAY_SIZE(vocabularies); i++)
		test = vocabularies[i]->test(named, names, is_exact);
	return named->pool->fault ? NULL : test;
}

static bool takes_names(enum filter_op op)
{
	return op == FILTER_EQ || op == FILTER_NE || op == FILTER_BITS;
}

const struct expr *names_test(const struct filter_node *node, const struct filter_scope *scope,
			      const struct event_type *type, struct arena *arena)
{
	struct expr_pool pool = { arena, .abi = type->abi };
	const struct named_field named = { scope, type, event_type_field(type, node->field),
					   &pool };
	const struct expr *test;
	struct name_list names;

	if (!takes_names(node->op) || !split(node->text, arena, &names))
		return NULL;
	test = find_test(&named, &names, node->op != FILTER_BITS);
	if (test && node->op == FILTER_NE)
		test = test_not(&pool, test);
	return arena->failed || pool.fault ? NULL : test;
}

/* Saying what is wrong with a name. */

struct survey {
	struct nearest nearest;
	struct buf listing; /* ", A, B," */
	bool is_known;
	bool is_number; /* some type has the field as one */
	bool is_text;
};

static void note_name(void *context, const char *name)
{
	struct survey *survey = context;
	const char *listing = buf_string(&survey->listing) ?: "";
	size_t len = strlen(name);

	nearest_offer(&survey->nearest, name);
	if (survey->listing.len > MAX_LISTING_SIZE)
		return;
	for (const char *at = listing; (at = strstr(at, ", ")); at++)
		if (!strncmp(at + 2, name, len) && (!at[2 + len] || at[2 + len] == ','))
			return;
	buf_printf(&survey->listing, ", %s", name);
}

static void survey_type(struct survey *survey, const struct filter_node *node,
			const struct filter_scope *scope, const struct event_type *type)
{
	struct arena arena = { 0 };
	struct expr_pool pool = { &arena, .abi = type->abi };
	const struct named_field named = { scope, type, event_type_field(type, node->field),
					   &pool };

	if (!compares_names(node, named.field)) {
		survey->is_text |= !!named.field;
		return;
	}
	survey->is_number = true;
	survey->is_known |=
		!!find_test(&named, &(struct name_list){ { survey->nearest.wanted }, 1 }, false);
	for (size_t i = 0; !survey->is_known && i < ARRAY_SIZE(vocabularies); i++)
		vocabularies[i]->each_name(&named, note_name, survey);
	arena_deinit(&arena);
}

struct check {
	const struct filter_scope *scope;
	const struct type_list *types;
	struct error *error;
};

static int judge(const struct filter_node *node, struct survey *survey, struct error *error)
{
	const char *name = survey->nearest.wanted;

	if (node->is_list && !survey->is_number && (survey->is_text || node->task_field))
		return fail(
			error, -EINVAL,
			"%.40s is text, and | only joins the names of a number: write %.40s==A || %.40s==B",
			node->field, node->field, node->field);
	if (survey->is_known && !takes_names(node->op))
		return fail(error, -EINVAL, "a name such as %.60s goes with ==, != or &", name);
	if (survey->is_known || survey->is_text || !survey->nearest.count)
		return 0;
	if (survey->listing.len <= MAX_LISTING_SIZE && buf_string(&survey->listing))
		return fail(error, -EINVAL, "%.40s has no name %.60s: it has %s", node->field, name,
			    survey->listing.data + strlen(", "));
	return fail(error, -EINVAL, "%.40s has no name %.60s: did you mean %s?", node->field, name,
		    nearest_text(&survey->nearest));
}

static int check_comparison(const struct check *check, const struct filter_node *node)
{
	struct arena arena = { 0 };
	struct name_list names;
	int err = 0;

	if (!has_text(node) || !split(node->text, &arena, &names))
		names.count = 0;
	for (size_t i = 0; !err && i < names.count; i++) {
		struct survey survey = { .nearest.wanted = names.items[i] };
		uint64_t number;

		if (filter_parse_integer(names.items[i], &number))
			continue;
		array_for_each(type, check->types)
			survey_type(&survey, node, check->scope, *type);
		err = judge(node, &survey, check->error);
		buf_deinit(&survey.listing);
	}
	arena_deinit(&arena);
	return err;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by FILTER_MAX_DEPTH */
static int check_node(const struct check *check, const struct filter_node *node)
{
	int err = node->operands ? 0 : check_comparison(check, node);

	for (node = node->operands; !err && node; node = node->next)
		err = check_node(check, node);
	return err;
}

int filter_check_names(const struct filter *filter, const struct filter_scope *scope,
		       const struct type_list *types, struct error *error)
{
	return check_node(&(struct check){ scope, types, error }, filter->root);
}
