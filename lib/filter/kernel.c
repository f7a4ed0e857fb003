// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A filter for the kernel is written afresh from the tree, so none of a path's text is a command.
 */
#include <ctype.h>
#include <inttypes.h>

#include "filter/names.h"

#define MAX_KERNEL_STRING 128

static const char *const operators[] = {
	[FILTER_AND] = " && ", [FILTER_OR] = " || ", [FILTER_NOT] = "", [FILTER_EQ] = "==",
	[FILTER_NE] = "!=",    [FILTER_LE] = "<=",   [FILTER_LT] = "<", [FILTER_GE] = ">=",
	[FILTER_GT] = ">",     [FILTER_BITS] = "&",
};

static bool is_plain_string(const char *text)
{
	size_t len = 0;

	while (isalnum((uint8_t)text[len]) || (text[len] && strchr("_-./:+ ", text[len])))
		len++;
	return !text[len] && len <= MAX_KERNEL_STRING;
}

static bool print_names(const struct filter_node *node, const struct event_type *type,
			const struct filter_scope *scope, struct buf *out)
{
	struct arena arena = { 0 };
	const struct expr *test = names_test(node, scope, type, &arena);
	bool is_printed = test && test_print_for_kernel(test, type, out);

	arena_deinit(&arena);
	return is_printed;
}

/*
 * The kernel's globs differ from ours, and it compares a syscall argument's whole slot where we
 * take an int. Such comparisons are not given to it.
 */
static bool print_comparison(const struct filter_node *node, const struct event_type *type,
			     struct buf *out)
{
	const struct field *field = event_type_field(type, node->field);
	uint64_t number;

	if (!field || node->is_of_task || node->wants_comm || node->wants_function ||
	    node->op == FILTER_GLOB || node->kind == OPERAND_CPUS)
		return false;
	buf_printf(out, "%s %s ", field->name, operators[node->op]);
	if (field->kind == FIELD_STRING) {
		buf_printf(out, "\"%s\"", node->text);
		return (node->op == FILTER_EQ || node->op == FILTER_NE) &&
		       field->place != FIELD_TAIL && is_plain_string(node->text);
	}
	if (field->kind != FIELD_INTEGER || field->element_size != field->size ||
	    node->kind != OPERAND_NUMBER)
		return false;
	number = c_narrow(node->number, field->size, field->is_signed);
	buf_printf(out, field->is_signed ? "%" PRId64 : "%" PRIu64, number);
	return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by FILTER_MAX_DEPTH */
static bool print_node(const struct filter_node *node, const struct event_type *type,
		       const struct filter_scope *scope, struct buf *out)
{
	bool is_bracketed = node->operands && (node->op == FILTER_NOT || node->operands->next);

	if (!node->operands && compares_names(node, event_type_field(type, node->field)))
		return print_names(node, type, scope, out);
	if (!node->operands)
		return print_comparison(node, type, out);
	buf_add_str(out, !is_bracketed ? "" : node->op == FILTER_NOT ? "!(" : "(");
	for (const struct filter_node *operand = node->operands; operand; operand = operand->next) {
		if (!print_node(operand, type, scope, out))
			return false;
		buf_add_str(out, operand->next ? operators[node->op] : is_bracketed ? ")" : "");
	}
	return true;
}

bool filter_print_for_kernel(const struct filter *filter, const struct event_type *type,
			     const struct filter_scope *scope, struct buf *out)
{
	return print_node(filter->root, type, scope, out);
}
