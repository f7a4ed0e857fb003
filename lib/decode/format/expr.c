// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/format/expr.h"

#include "decode/print/eval.h"

const struct expr expr_unknown = { .kind = EXPR_UNKNOWN, .type = { .size = 8 } };
const char malformed_format[] = "its print format is malformed";

const struct expr *expr_fail(struct expr_pool *pool, const char *fault)
{
	if (!pool->fault)
		pool->fault = fault;
	return &expr_unknown;
}

static bool is_same_load(const struct expr *a, const struct expr *b)
{
	return a && b && a->offset == b->offset && a->type.size == b->type.size;
}

static void inherit(struct expr *expr, const struct expr *arg)
{
	expr->depth = MAX(expr->depth, arg->depth + 1);
	expr->weight += arg->weight;
	expr->shows_data |= arg->shows_data;
	if (!arg->varies)
		return;
	if (!expr->varies)
		expr->sole_input = arg->sole_input;
	else if (!is_same_load(expr->sole_input, arg->sole_input))
		expr->sole_input = NULL;
	expr->varies = true;
}

/* NOLINTNEXTLINE(misc-no-recursion): a constant is not folded again */
const struct expr *expr_create(struct expr_pool *pool, struct expr model)
{
	struct evaluation trial = { .abi = pool->abi };
	struct expr *expr;

	model.weight = 1;
	for (int i = 0; i < EXPR_MAX_ARGS && model.args[i]; i++)
		inherit(&model, model.args[i]);
	if (model.depth > EXPR_MAX_DEPTH)
		return expr_fail(pool, "it is nested over 256 deep");
	if (model.weight > EXPR_MAX_WEIGHT)
		return expr_fail(pool, "an expression is too large");

	if (model.class == CLASS_INTEGER && model.args[0] && !model.varies) {
		uint64_t value = eval_integer(&trial, &model);

		if (!trial.is_unknown)
			return expr_constant(pool, value, model.type);
		if (!trial.fault)
			return &expr_unknown;
	}

	expr = arena_alloc(pool->arena, sizeof(*expr));
	if (!expr)
		return expr_fail(pool, "out of memory");
	*expr = model;
	if (expr->kind == EXPR_LOAD)
		expr->sole_input = expr;
	return expr;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
const struct expr *expr_constant(struct expr_pool *pool, uint64_t value, struct c_type type)
{
	return expr_create(pool,
			   (struct expr){ .kind = EXPR_CONSTANT,
					  .type = type,
					  .value = c_narrow(value, type.size, type.is_signed) });
}

const struct expr *expr_literal(struct expr_pool *pool, const char *text, size_t len)
{
	const char *copy = arena_copy(pool->arena, text, len);

	if (!copy)
		return expr_fail(pool, "out of memory");
	return expr_create(pool, (struct expr){ .kind = EXPR_LITERAL,
						.class = CLASS_DATA,
						.type = c_pointer_to(pool->abi, c_unsigned(1)),
						.literal = { (const uint8_t *)copy, len } });
}

static const struct expr *load(struct expr_pool *pool, uint32_t offset, struct c_type type)
{
	return expr_create(
		pool,
		(struct expr){ .kind = EXPR_LOAD, .type = type, .varies = true, .offset = offset });
}

static struct c_type element_type(const struct field *field)
{
	return (struct c_type){ .size = field->element_size, .is_signed = field->is_signed };
}

const struct expr *expr_field_address(struct expr_pool *pool, const struct field *field)
{
	return expr_create(pool,
			   (struct expr){ .kind = EXPR_FIELD,
					  .class = CLASS_DATA,
					  .type = c_pointer_to(pool->abi, element_type(field)),
					  .varies = true,
					  .shows_data = true,
					  .field = *field });
}

const struct expr *expr_field(struct expr_pool *pool, const struct field *field)
{
	struct c_type slot = { .size = field->size, .is_signed = field->is_signed };

	if (field->kind != FIELD_INTEGER && field->kind != FIELD_POINTER)
		return expr_field_address(pool, field);
	if (field->kind == FIELD_POINTER)
		slot = c_type_parse(pool->abi, field->type, strlen(field->type));
	slot.size = field->size;
	if (field->element_size == field->size)
		return load(pool, field->offset, slot);
	return expr_cast(pool, load(pool, field->offset, slot), element_type(field));
}

static bool is_same_type(struct c_type a, struct c_type b)
{
	return !memcmp(&a, &b, sizeof(a));
}

const struct expr *expr_cast(struct expr_pool *pool, const struct expr *arg, struct c_type type)
{
	struct expr model = { .kind = EXPR_CAST, .type = type, .args = { arg } };

	if (!type.size || arg->class == CLASS_TEXT || is_same_type(arg->type, type))
		return arg;
	if (arg->kind == EXPR_UNKNOWN || (arg->class == CLASS_DATA && !type.is_pointer))
		return &expr_unknown;
	if (arg->class == CLASS_DATA) {
		model.kind = EXPR_ADVANCE;
		model.class = CLASS_DATA;
		model.args[1] = expr_constant(pool, 0, C_INT);
	} else if (arg->kind == EXPR_LOAD && arg->type.size == type.size && !type.is_bool) {
		return load(pool, arg->offset, type);
	}
	return expr_create(pool, model);
}

/* Whether @pointer is a known offset into the record. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by EXPR_MAX_DEPTH */
static bool is_fixed_address(const struct expr *pointer, uint32_t *ret)
{
	if (pointer->kind == EXPR_FIELD) {
		*ret = pointer->field.offset;
		return pointer->field.place == FIELD_FIXED || pointer->field.place == FIELD_TAIL;
	}
	if (pointer->kind != EXPR_ADVANCE || pointer->args[1]->kind != EXPR_CONSTANT ||
	    pointer->args[1]->value > UINT16_MAX || !is_fixed_address(pointer->args[0], ret))
		return false;
	*ret += pointer->args[1]->value;
	return true;
}

const struct expr *expr_deref(struct expr_pool *pool, const struct expr *pointer)
{
	struct c_type type = { .size = pointer->type.target_size,
			       .is_signed = pointer->type.target_is_signed };
	uint32_t offset;

	if (pointer->class != CLASS_DATA || !type.size)
		return &expr_unknown;
	if (is_fixed_address(pointer, &offset))
		return load(pool, offset, type);
	return expr_create(pool,
			   (struct expr){ .kind = EXPR_DEREF, .type = type, .args = { pointer } });
}

const struct expr *expr_address_of(struct expr_pool *pool, const struct expr *arg)
{
	if (arg->kind == EXPR_LOAD)
		return expr_field_address(pool, &(struct field){ .place = FIELD_TAIL,
								 .offset = arg->offset,
								 .element_size = arg->type.size });
	if (arg->kind == EXPR_DEREF)
		return arg->args[0];
	return arg->class == CLASS_DATA ? arg : &expr_unknown;
}

/* In a condition, an address that we have is simply not NULL. */
static const struct expr *as_truth(struct expr_pool *pool, const struct expr *arg)
{
	if (arg->class == CLASS_INTEGER)
		return arg;
	return arg->kind == EXPR_CHOICE ? &expr_unknown : expr_constant(pool, 1, C_INT);
}

static const struct expr *arithmetic(struct expr_pool *pool, enum operation operation,
				     const struct expr *left, const struct expr *right)
{
	struct expr model = { .kind = EXPR_OPERATION, .operation = operation, .type = C_INT };
	struct c_type common = c_common_type(left->type, right->type);

	if (operation == OP_SHL || operation == OP_SHR) {
		model.type = c_promote(left->type);
	} else if (operation == OP_SWAP_BYTES) {
		model.type = left->type;
	} else {
		left = expr_cast(pool, left, common);
		right = expr_cast(pool, right, common);
		if (operation < OP_LT)
			model.type = common;
	}
	model.args[0] = left;
	model.args[1] = right;
	return expr_create(pool, model);
}

static const struct expr *add_to_pointer(struct expr_pool *pool, enum operation operation,
					 const struct expr *pointer, const struct expr *count)
{
	struct c_type word = { .size = 8, .is_signed = true };
	int64_t step = pointer->type.target_size;
	const struct expr *bytes;

	/* A step of 0 is that of void or of a struct, and only the kernel knows a struct's. */
	if (!step && pointer->class != CLASS_DATA)
		return &expr_unknown;
	step = MAX(step, 1) * (operation == OP_SUB ? -1 : 1);
	bytes = arithmetic(pool, OP_MUL, count, expr_constant(pool, step, word));
	if (pointer->class != CLASS_DATA)
		return expr_cast(pool, arithmetic(pool, OP_ADD, pointer, bytes), pointer->type);
	return expr_create(pool, (struct expr){ .kind = EXPR_ADVANCE,
						.class = CLASS_DATA,
						.type = pointer->type,
						.args = { pointer, bytes } });
}

const struct expr *expr_binary(struct expr_pool *pool, enum operation operation,
			       const struct expr *left, const struct expr *right)
{
	if (operation == OP_LOGICAL_AND || operation == OP_LOGICAL_OR)
		return expr_create(pool, (struct expr){ .kind = EXPR_OPERATION,
							.operation = operation,
							.type = C_INT,
							.args = { as_truth(pool, left),
								  as_truth(pool, right) } });
	if (left->kind == EXPR_UNKNOWN || right->kind == EXPR_UNKNOWN ||
	    right->class != CLASS_INTEGER || left->class == CLASS_TEXT)
		return &expr_unknown;
	if (left->type.is_pointer && !right->type.is_pointer &&
	    (operation == OP_ADD || operation == OP_SUB))
		return add_to_pointer(pool, operation, left, right);
	if (left->class == CLASS_DATA && (operation == OP_EQ || operation == OP_NE) &&
	    right->kind == EXPR_CONSTANT && !right->value)
		left = as_truth(pool, left);
	return left->class == CLASS_INTEGER ? arithmetic(pool, operation, left, right) :
					      &expr_unknown;
}

const struct expr *expr_choice(struct expr_pool *pool, const struct expr *condition,
			       const struct expr *yes, const struct expr *no)
{
	struct expr model = { .kind = EXPR_CHOICE, .class = CLASS_TEXT, .type = yes->type };

	if (yes->class == no->class)
		model.class = yes->class;
	if (model.class == CLASS_INTEGER) {
		if (yes->kind == EXPR_UNKNOWN || no->kind == EXPR_UNKNOWN)
			model.type = yes->kind == EXPR_UNKNOWN ? no->type : yes->type;
		else if (!yes->type.is_pointer)
			model.type = c_common_type(yes->type, no->type);
		yes = expr_cast(pool, yes, model.type);
		no = expr_cast(pool, no, model.type);
	}
	condition = as_truth(pool, condition);
	if (condition->kind == EXPR_CONSTANT)
		return condition->value ? yes : no;
	model.args[0] = condition;
	model.args[1] = yes;
	model.args[2] = no;
	return expr_create(pool, model);
}
