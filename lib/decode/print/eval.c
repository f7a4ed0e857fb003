// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/print/eval.h"

#include "decode/helpers/helpers.h"

/* NOLINTBEGIN(misc-no-recursion): bounded by EXPR_MAX_DEPTH */

static uint64_t divide(struct evaluation *eval, const struct expr *expr, uint64_t a, uint64_t b)
{
	bool wants_quotient = expr->operation == OP_DIV;

	if (!b)
		return eval_fail(eval, "a division by zero");
	if (!expr->type.is_signed)
		return wants_quotient ? a / b : a % b;
	if (b == UINT64_MAX) /* INT64_MIN / -1 traps */
		return wants_quotient ? -a : 0;
	return wants_quotient ? (int64_t)a / (int64_t)b : (int64_t)a % (int64_t)b;
}

static uint64_t operate(struct evaluation *eval, const struct expr *expr)
{
	bool is_signed = expr->args[0]->type.is_signed;
	uint64_t a = eval_integer(eval, expr->args[0]), b;
	uint64_t bias = is_signed ? UINT64_C(1) << 63 : 0;
	unsigned int bits = 8 * expr->type.size;

	if (expr->operation == (a ? OP_LOGICAL_OR : OP_LOGICAL_AND))
		return !!a;
	b = eval_integer(eval, expr->args[1]);

	switch (expr->operation) {
	case OP_MUL:
		return a * b;
	case OP_DIV:
	case OP_MOD:
		return divide(eval, expr, a, b);
	case OP_ADD:
		return a + b;
	case OP_SUB:
		return a - b;
	case OP_AND:
		return a & b;
	case OP_XOR:
		return a ^ b;
	case OP_OR:
		return a | b;
	case OP_SHL:
		return a << b % bits;
	case OP_SHR:
		return is_signed ? (uint64_t)((int64_t)a >> b % bits) : a >> b % bits;
	case OP_LT:
		return a + bias < b + bias;
	case OP_LE:
		return a + bias <= b + bias;
	case OP_GT:
		return a + bias > b + bias;
	case OP_GE:
		return a + bias >= b + bias;
	case OP_EQ:
		return a == b;
	case OP_NE:
		return a != b;
	case OP_SWAP_BYTES:
		return __builtin_bswap64(a) >> (64 - bits);
	default:
		return !!b;
	}
}

static const struct expr *choose(struct evaluation *eval, const struct expr *choice)
{
	return choice->args[eval_integer(eval, choice->args[0]) ? 1 : 2];
}

uint64_t eval_compound(struct evaluation *eval, const struct expr *expr)
{
	const uint8_t *at;
	struct bytes data;
	uint64_t value;

	switch (expr->kind) {
	case EXPR_CONSTANT:
		return expr->value;
	case EXPR_CHOICE:
		return eval_integer(eval, choose(eval, expr));
	case EXPR_LENGTH:
		return eval_data(eval, expr->args[0], &data) ? data.len : 0;
	case EXPR_DEREF:
		at = eval_bytes(eval, expr->args[0], expr->type.size);
		value = at ? load_uint(eval->abi, at, expr->type.size) : 0;
		break;
	case EXPR_CAST:
		value = eval_integer(eval, expr->args[0]);
		if (expr->type.is_bool)
			return !!value;
		break;
	case EXPR_OPERATION:
		value = operate(eval, expr);
		break;
	default:
		return eval_fail(eval, NULL);
	}
	return c_narrow(value, expr->type.size, expr->type.is_signed);
}

/* Also gives how many bytes can be read there, which may be more than the field has. */
static bool locate(struct evaluation *eval, const struct expr *expr, struct bytes *ret,
		   size_t *reach)
{
	uint64_t step;

	*ret = (struct bytes){ eval->record.data, 0 };
	*reach = 0;
	switch (expr->kind) {
	case EXPR_LITERAL:
		*ret = expr->literal;
		*reach = ret->len + 1;
		return true;
	case EXPR_FIELD:
		if (!record_bytes(&eval->record, &expr->field, ret))
			return eval_fail(eval, expr->field.place == FIELD_FIXED ?
						       FAULT_SHORT_RECORD :
						       FAULT_OUTSIDE_RECORD);
		*reach = eval->record.data + eval->record.size - ret->data;
		return true;
	case EXPR_CHOICE:
		return locate(eval, choose(eval, expr), ret, reach);
	case EXPR_ADVANCE:
		step = eval_integer(eval, expr->args[1]);
		if (!locate(eval, expr->args[0], ret, reach))
			return false;
		if (step > *reach)
			return eval_fail(eval, FAULT_OUTSIDE_RECORD);
		ret->data += step;
		ret->len -= MIN(step, ret->len);
		*reach -= step;
		return true;
	default:
		return eval_fail(eval, NULL);
	}
}

bool eval_data(struct evaluation *eval, const struct expr *expr, struct bytes *ret)
{
	size_t reach;

	return locate(eval, expr, ret, &reach);
}

const uint8_t *eval_bytes(struct evaluation *eval, const struct expr *expr, uint64_t len)
{
	struct bytes data;
	size_t reach;

	if (!locate(eval, expr, &data, &reach))
		return NULL;
	if (len <= reach)
		return data.data;
	eval_fail(eval, FAULT_OUTSIDE_RECORD);
	return NULL;
}

static void add_kernel_string(struct evaluation *eval, uint64_t address)
{
	const char *text = address ? symtab_string(eval->symtab, eval->usage, address) : "(null)";

	if (text)
		buf_add_str(eval->out, text);
	else
		eval_fail(eval, NULL);
}

void eval_text(struct evaluation *eval, const struct expr *expr)
{
	struct bytes data;

	while (expr->kind == EXPR_CHOICE)
		expr = choose(eval, expr);
	if (expr->kind == EXPR_CALL)
		expr->helper->print(eval, expr);
	else if (expr->class == CLASS_INTEGER)
		add_kernel_string(eval, eval_integer(eval, expr));
	else if (eval_data(eval, expr, &data))
		buf_add(eval->out, data.data, strnlen((const char *)data.data, data.len));
}

/* NOLINTEND(misc-no-recursion) */
