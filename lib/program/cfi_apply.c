// SPDX-License-Identifier: LGPL-2.1-or-later
/* One step up a stack, by a row. */
#include "program/cfi.h"

struct step {
	const struct cfi_row *row;
	const struct stack_memory *memory;
	const struct registers *callee;
	const uint64_t *cfa; /* NULL until it is known */
	uint64_t word_mask;
};

static bool get_register(const struct registers *registers, unsigned int reg, uint64_t *ret)
{
	*ret = registers->values[reg];
	return registers->known & REGISTER_BIT(reg);
}

static inline bool locate(const struct step *step, const struct cfi_rule *rule, uint64_t *ret)
{
	if (rule->base == CFI_BASE_EXPRESSION) {
		if (!cfi_evaluate(step->row->ops + rule->offset, rule->op_count, step->memory,
				  step->callee, step->cfa, ret))
			return false;
	} else if (rule->base == CFI_BASE_CFA) {
		if (!step->cfa)
			return false;
		*ret = *step->cfa + rule->offset;
	} else {
		if (!get_register(step->callee, rule->base, ret))
			return false;
		*ret += rule->offset;
	}
	*ret &= step->word_mask;
	return true;
}

static bool recover(const struct step *step, const struct cfi_rule *rule, bool is_callee_saved,
		    uint64_t *ret)
{
	uint64_t place;

	if (!locate(step, rule, &place))
		return false;
	*ret = place;
	if (!rule->is_saved)
		return true;
	/* An epilogue's rows go on naming the slots of the registers that it has popped. */
	if (is_callee_saved && place < step->memory->start && rule->base == CFI_BASE_CFA)
		return get_register(step->callee, rule->target, ret);
	return stack_memory_load(step->memory, place, ret);
}

bool cfi_apply(const struct cfi_row *row, const struct convention *convention,
	       const struct stack_memory *memory, struct registers *registers)
{
	struct step step = { row, memory, registers,
			     .word_mask = convention->word_size == 8 ? UINT64_MAX : UINT32_MAX };
	uint64_t known =
		(registers->known & convention->callee_saved) | REGISTER_BIT(convention->sp);
	uint64_t cfa, values[REGISTERS_MAX];

	if (!locate(&step, &row->cfa, &cfa))
		return false;
	step.cfa = &cfa;
	for (size_t i = 0; i < row->rule_count; i++) {
		uint64_t bit = REGISTER_BIT(row->rules[i].target);

		values[i] = 0;
		if (recover(&step, &row->rules[i], convention->callee_saved & bit, &values[i]))
			known |= bit;
		else
			known &= ~bit;
	}
	registers->known = known;
	registers->values[convention->sp] = cfa;
	for (size_t i = 0; i < row->rule_count; i++)
		registers->values[row->rules[i].target] = values[i];
	return known & REGISTER_BIT(convention->pc) && known & REGISTER_BIT(convention->sp);
}
