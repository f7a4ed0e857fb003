// SPDX-License-Identifier: LGPL-2.1-or-later
/* From libdw's row to ours. */
#include <dwarf.h>
#include <elfutils/libdw.h>

#include "program/cfi.h"
#include "program/elf_object.h"

/* The loader's entry code is no longer than this. */
#define ENTRY_CODE_SIZE 128

/* DWARF has several ways to say "a register plus a number", and "a number". Keep one of each. */
static struct cfi_op plain_op(const Dwarf_Op *op)
{
	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
		return (struct cfi_op){ DW_OP_bregx, op->atom - DW_OP_breg0, op->number };
	if (op->atom == DW_OP_bregx)
		return (struct cfi_op){ DW_OP_bregx, MIN(op->number, REGISTERS_MAX), op->number2 };
	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
		return (struct cfi_op){ DW_OP_constu, 0, op->atom - DW_OP_lit0 };
	if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
		return (struct cfi_op){ DW_OP_constu, 0, op->number };
	return (struct cfi_op){ op->atom, 0, op->number };
}

static bool set_base(struct cfi_rule *rule, unsigned int base, uint64_t offset)
{
	rule->base = base;
	rule->offset = (int32_t)offset;
	return rule->offset == (int64_t)offset;
}

/* Most expressions are a base plus an offset. A register's starts with the CFA on its stack. */
static bool make_simple(struct cfi_rule *rule, const Dwarf_Op *ops, size_t count)
{
	bool has_cfa = ops[0].atom == DW_OP_call_frame_cfa;
	struct cfi_op last = plain_op(&ops[count - 1]);

	if (count != 1U + has_cfa)
		return count == 1 && set_base(rule, CFI_BASE_CFA, 0);
	if (has_cfa && last.atom == DW_OP_plus_uconst)
		return set_base(rule, CFI_BASE_CFA, last.operand);
	return last.atom == DW_OP_bregx && last.reg < REGISTERS_MAX &&
	       set_base(rule, last.reg, last.operand);
}

static bool make_rule(struct cfi_row *row, struct cfi_rule *rule, const Dwarf_Op *ops, size_t count)
{
	if (!count)
		return false;
	if (make_simple(rule, ops, count))
		return true;
	if (count > CFI_MAX_OPS - row->op_count)
		return false;
	rule->op_count = count;
	set_base(rule, CFI_BASE_EXPRESSION, row->op_count);
	for (size_t i = 0; i < count; i++)
		row->ops[row->op_count++] = plain_op(&ops[i]);
	return true;
}

/* @ops are a location: a register, a value, or else an address. */
static bool add_rule(struct cfi_row *row, unsigned int target, const Dwarf_Op *ops, size_t count)
{
	struct cfi_rule *rule = &row->rules[row->rule_count++];

	rule->target = target;
	if (count == 1 && ops[0].atom == DW_OP_regx)
		return ops[0].number < REGISTERS_MAX && set_base(rule, ops[0].number, 0);
	rule->is_saved = ops[count - 1].atom != DW_OP_stack_value;
	return make_rule(row, rule, ops, rule->is_saved ? count : count - 1);
}

/*
 * libdw calls a register with no rule "undefined" or "the same" by its own idea of the ABI, which
 * on x86-64 leaves rbx out. So only the return address is taken at its word.
 */
static bool add_register_rules(struct cfi_row *row, Dwarf_Frame *frame,
			       const struct convention *convention, bool is_signal)
{
	uint64_t wanted = convention->callee_saved | REGISTER_BIT(convention->sp);
	Dwarf_Op room[3], *ops;
	size_t count;

	for (unsigned int reg = 0; reg < convention->register_count; reg++) {
		if (reg == convention->pc || !(is_signal || wanted & REGISTER_BIT(reg)))
			continue;
		if (dwarf_frame_register(frame, (int)reg, room, &ops, &count))
			return false;
		if (count && !add_rule(row, reg, ops, count))
			return false;
	}
	return true;
}

static enum cfi_kind convert(struct cfi_row *row, Dwarf_Frame *frame,
			     const struct convention *convention)
{
	Dwarf_Op room[3], *ops;
	bool is_signal;
	int column = dwarf_frame_info(frame, NULL, NULL, &is_signal);
	size_t count;

	if (column < 0 || dwarf_frame_register(frame, column, room, &ops, &count))
		return CFI_UNUSABLE;
	if (!count && ops)
		return CFI_OUTERMOST;
	/* The return address is still in the link register. */
	if (!count) {
		room[0] = (Dwarf_Op){ .atom = DW_OP_regx, .number = column };
		ops = room;
		count = 1;
	}
	if (!add_rule(row, convention->pc, ops, count) ||
	    !add_register_rules(row, frame, convention, is_signal) ||
	    dwarf_frame_cfa(frame, &ops, &count) || !make_rule(row, &row->cfa, ops, count))
		return CFI_UNUSABLE;
	return is_signal ? CFI_SIGNAL : CFI_CALL;
}

struct reading {
	struct cfi_row *row;
	uint64_t past_entry;
};

static void read_code(void *context, const struct elf_code *code)
{
	const struct convention *convention = convention_of_file(code->machine);
	struct reading *reading = context;
	struct cfi_row *row = reading->row;

	reading->past_entry = code->address - code->entry;
	row->elf_machine = code->machine;
	if (!convention)
		row->kind = CFI_UNUSABLE;
	else
		row->kind = code->row ? convert(row, code->row, convention) : CFI_NO_ROW;
}

static void note_no_row(void *context, const struct elf_code *code)
{
	*(bool *)context = !code->row;
}

void cfi_read_row(struct object *object, uint64_t offset, struct cfi_row *ret)
{
	struct reading reading = { .row = ret };
	bool entry_has_no_row = false;

	*ret = (struct cfi_row){ .kind = CFI_NO_FILE };
	elf_object_visit_code(object, offset, read_code, &reading);
	if (ret->kind != CFI_NO_ROW || reading.past_entry >= ENTRY_CODE_SIZE)
		return;
	elf_object_visit_code(object, offset - reading.past_entry, note_no_row, &entry_has_no_row);
	if (entry_has_no_row)
		ret->kind = CFI_NEAR_ENTRY;
}
