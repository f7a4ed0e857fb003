// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The DWARF expressions of call frames: those of the PLT, of realigned stacks, of signal frames and
 * of hand-written code such as OpenSSL's. None of them branches.
 */
#include <dwarf.h>

#include "program/cfi.h"

/* Each op pushes at most one value. */
struct operands {
	uint64_t values[CFI_MAX_OPS];
	size_t count;
};

static bool push(struct operands *stack, uint64_t value)
{
	stack->values[stack->count++] = value;
	return true;
}

static bool pop(struct operands *stack, uint64_t *ret)
{
	if (!stack->count)
		return false;
	*ret = stack->values[--stack->count];
	return true;
}

static bool run_binary(struct operands *stack, unsigned int atom)
{
	uint64_t a, b;

	if (!pop(stack, &b) || !pop(stack, &a))
		return false;
	switch (atom) {
	case DW_OP_plus:
		return push(stack, a + b);
	case DW_OP_minus:
		return push(stack, a - b);
	case DW_OP_mul:
		return push(stack, a * b);
	case DW_OP_and:
		return push(stack, a & b);
	case DW_OP_or:
		return push(stack, a | b);
	case DW_OP_shl:
		return b < 64 && push(stack, a << b);
	case DW_OP_shr:
		return b < 64 && push(stack, a >> b);
	case DW_OP_ge:
		return push(stack, (int64_t)a >= (int64_t)b);
	case DW_OP_gt:
		return push(stack, (int64_t)a > (int64_t)b);
	case DW_OP_le:
		return push(stack, (int64_t)a <= (int64_t)b);
	case DW_OP_lt:
		return push(stack, (int64_t)a < (int64_t)b);
	case DW_OP_eq:
		return push(stack, a == b);
	case DW_OP_ne:
		return push(stack, a != b);
	default:
		return false;
	}
}

static bool run(struct operands *stack, const struct cfi_op *op, const struct stack_memory *memory,
		const struct registers *registers, const uint64_t *cfa)
{
	uint64_t top;

	switch (op->atom) {
	case DW_OP_constu:
		return push(stack, op->operand);
	case DW_OP_bregx:
		return registers->known & REGISTER_BIT(op->reg) &&
		       push(stack, registers->values[op->reg] + op->operand);
	case DW_OP_call_frame_cfa:
		return cfa && push(stack, *cfa);
	case DW_OP_plus_uconst:
		return pop(stack, &top) && push(stack, top + op->operand);
	case DW_OP_deref:
		return pop(stack, &top) && stack_memory_load(memory, top, &top) && push(stack, top);
	case DW_OP_dup:
		return pop(stack, &top) && push(stack, top) && push(stack, top);
	case DW_OP_drop:
		return pop(stack, &top);
	default:
		return run_binary(stack, op->atom);
	}
}

bool cfi_evaluate(const struct cfi_op *ops, size_t count, const struct stack_memory *memory,
		  const struct registers *registers, const uint64_t *cfa, uint64_t *ret)
{
	struct operands stack = { .count = 0 };

	for (size_t i = 0; i < count; i++)
		if (!run(&stack, &ops[i], memory, registers, cfa))
			return false;
	return pop(&stack, ret);
}
