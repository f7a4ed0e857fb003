// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A test of names, for the kernel. Its filters can only compare a whole field, or ask whether it
 * has any of some bits. So each bit of what a test compares is traced back to the field.
 */
#include <inttypes.h>

#include "filter/names.h"

#define WORD_BITS 64

/* What a bit is, if it is not one of the field's, which count from 0. */
enum {
	ALWAYS_CLEAR = -1,
	ALWAYS_SET = -2,
};

struct origins {
	const struct field *field;
	int8_t bits[WORD_BITS];
};

static bool has_bit(uint64_t word, unsigned int bit)
{
	return word >> bit & 1;
}

static bool is_constant(const struct expr *expr)
{
	return expr->kind == EXPR_CONSTANT;
}

static bool find_load(const struct expr *load, const struct event_type *type, struct origins *ret)
{
	for (int8_t bit = 0; bit < WORD_BITS; bit++)
		ret->bits[bit] = bit;
	for (ret->field = type->fields; ret->field < type->fields + type->field_count; ret->field++)
		if (ret->field->kind == FIELD_INTEGER && ret->field->offset == load->offset &&
		    ret->field->size == load->type.size)
			return true;
	return false;
}

static bool operate(const struct expr *expr, uint64_t operand, struct origins *origins)
{
	const struct origins before = *origins;
	int8_t fill = expr->type.is_signed ? before.bits[WORD_BITS - 1] : ALWAYS_CLEAR;

	if (expr->operation != OP_AND && expr->operation != OP_OR &&
	    (expr->operation != OP_SHR || operand >= 8U * expr->type.size))
		return false;
	for (unsigned int bit = 0; bit < WORD_BITS; bit++) {
		if (expr->operation == OP_SHR)
			origins->bits[bit] =
				(int8_t)(bit + operand < WORD_BITS ? before.bits[bit + operand] :
								     fill);
		else if (has_bit(operand, bit) == (expr->operation == OP_OR))
			origins->bits[bit] = expr->operation == OP_OR ? ALWAYS_SET : ALWAYS_CLEAR;
	}
	return true;
}

/* NOLINTBEGIN(misc-no-recursion): bounded by EXPR_MAX_DEPTH */

static bool find_origins(const struct expr *expr, const struct event_type *type,
			 struct origins *ret)
{
	unsigned int width = 8 * expr->type.size;
	bool is_found = false;

	if (expr->kind == EXPR_LOAD)
		is_found = find_load(expr, type, ret);
	else if (expr->kind == EXPR_CAST)
		is_found = !expr->type.is_bool && find_origins(expr->args[0], type, ret);
	else if (expr->kind == EXPR_OPERATION && is_constant(expr->args[1]))
		is_found = find_origins(expr->args[0], type, ret) &&
			   operate(expr, expr->args[1]->value, ret);
	for (unsigned int bit = width; is_found && width && bit < WORD_BITS; bit++)
		ret->bits[bit] =
			(int8_t)(expr->type.is_signed ? ret->bits[width - 1] : ALWAYS_CLEAR);
	return is_found;
}

static void print_comparison(const struct field *field, const char *op, uint64_t number,
			     struct buf *out)
{
	buf_printf(out, field->is_signed ? "%s %s %" PRId64 : "%s %s %" PRIu64, field->name, op,
		   c_narrow(number, field->size, field->is_signed));
}

static void print_bits(const struct field *field, uint64_t set, uint64_t clear, struct buf *out)
{
	const char *joint = clear ? " && " : "";

	if ((set | clear) == c_narrow(UINT64_MAX, field->size, false)) {
		print_comparison(field, "==", set, out);
		return;
	}
	if (clear) {
		buf_add_str(out, "!(");
		print_comparison(field, "&", clear, out);
		buf_add_char(out, ')');
	}
	for (; set; set &= set - 1, joint = " && ") {
		buf_add_str(out, joint);
		print_comparison(field, "&", set & -set, out);
	}
}

/* The kernel has no constants, so a comparison that is always true or false is not given to it. */
static bool print_equality(const struct expr *expr, uint64_t value, const struct event_type *type,
			   struct buf *out)
{
	uint64_t wanted[2] = { 0 }; /* the field's bits that must be clear, and set */
	struct origins origins;

	if (!find_origins(expr, type, &origins))
		return false;
	for (unsigned int bit = 0; bit < WORD_BITS; bit++) {
		if (origins.bits[bit] >= 0)
			wanted[has_bit(value, bit)] |= UINT64_C(1) << origins.bits[bit];
		else if (has_bit(value, bit) != (origins.bits[bit] == ALWAYS_SET))
			return false;
	}
	print_bits(origins.field, wanted[1], wanted[0], out);
	return (wanted[0] | wanted[1]) && !(wanted[0] & wanted[1]);
}

static bool is_test(const struct expr *expr)
{
	return expr->kind == EXPR_OPERATION && expr->operation >= OP_EQ &&
	       expr->operation <= OP_LOGICAL_OR;
}

/* What is to go within parentheses, which are negated if this sets *@is_negated. */
static bool print_inside(const struct expr *test, const struct event_type *type, bool *is_negated,
			 struct buf *out)
{
	const struct expr *left = test->args[0], *right = test->args[1];

	*is_negated = !is_test(test) || test->operation == OP_NE;
	if (!is_test(test))
		return print_equality(test, 0, type, out);
	if (test->operation == OP_LOGICAL_AND || test->operation == OP_LOGICAL_OR) {
		if (!test_print_for_kernel(left, type, out))
			return false;
		buf_add_str(out, test->operation == OP_LOGICAL_AND ? " && " : " || ");
		return test_print_for_kernel(right, type, out);
	}
	if (!is_constant(right))
		return false;
	if (!is_test(left))
		return print_equality(left, right->value, type, out);
	*is_negated = !*is_negated;
	return !right->value && test_print_for_kernel(left, type, out);
}

bool test_print_for_kernel(const struct expr *test, const struct event_type *type, struct buf *out)
{
	auto_buf struct buf inside = { 0 };
	bool is_negated;

	if (!print_inside(test, type, &is_negated, &inside) || !buf_string(&inside))
		return false;
	buf_printf(out, "%s(%s)", is_negated ? "!" : "", inside.data);
	return true;
}

/* NOLINTEND(misc-no-recursion) */
