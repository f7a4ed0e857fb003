/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Call frame information (CFI) says how to get a caller's registers from its callee's. A row holds
 * the rules for one address. Ours is libdw's, boiled down to what is quick to apply.
 */
#pragma once

#include "base/abi.h"
#include "decode/symbols/objects.h"
#include "program/machine.h"

#define CFI_MAX_OPS 48 /* in all of a row's expressions */

/* What a rule starts from, if not a register. */
enum {
	CFI_BASE_CFA = REGISTERS_MAX, /* the canonical frame address: sp before the call */
	CFI_BASE_EXPRESSION,
};

/* The register @target gets @base plus @offset, or the word that @is_saved there. */
struct cfi_rule {
	uint8_t target;
	uint8_t base;
	bool is_saved;
	uint8_t op_count; /* of an expression, whose first op is at @offset */
	int32_t offset;
};

/* An operation of a DWARF expression. */
struct cfi_op {
	uint32_t atom;
	uint32_t reg;
	uint64_t operand;
};

enum cfi_kind {
	CFI_NO_FILE,	/* JIT code, or a file that cannot be read */
	CFI_NO_ROW,	/* the file says nothing of this address */
	CFI_NEAR_ENTRY, /* likewise, but it may be the code that a program starts in */
	CFI_UNUSABLE,	/* the row is beyond us */
	CFI_OUTERMOST,	/* there is no caller */
	CFI_CALL,
	CFI_SIGNAL, /* the "caller" is the code that a signal interrupted */
};

/* It has no padding, and is a key up to its last op. */
struct cfi_row {
	uint16_t elf_machine;
	uint8_t kind;
	uint8_t rule_count;
	uint32_t op_count;
	struct cfi_rule cfa;
	/* The first gives pc. Callee-saved registers that have none keep their values. */
	struct cfi_rule rules[REGISTERS_MAX];
	struct cfi_op ops[CFI_MAX_OPS];
};

/* Asks libdw for the row of the code at @offset, which takes microseconds. */
void cfi_read_row(struct object *object, uint64_t offset, struct cfi_row *ret);

/* The state of one frame. */
struct registers {
	uint64_t known; /* a bit for each */
	uint64_t values[REGISTERS_MAX];
};

/* The part of a task's memory that was copied. */
struct stack_memory {
	struct abi abi;
	uint64_t start;
	struct bytes bytes;
};

static inline bool stack_memory_load(const struct stack_memory *memory, uint64_t address,
				     uint64_t *ret)
{
	uint64_t at = address - memory->start;

	if (at >= memory->bytes.len || memory->bytes.len - at < memory->abi.long_size)
		return false;
	*ret = load_uint(memory->abi, memory->bytes.data + at, memory->abi.long_size);
	return true;
}

/* Turns @registers into the caller's, by a row of CFI_CALL or CFI_SIGNAL. False if pc is lost. */
bool cfi_apply(const struct cfi_row *row, const struct convention *convention,
	       const struct stack_memory *memory, struct registers *registers);

/* Evaluates an expression. @cfa is NULL while that is what it is for. */
bool cfi_evaluate(const struct cfi_op *ops, size_t count, const struct stack_memory *memory,
		  const struct registers *registers, const uint64_t *cfa, uint64_t *ret);
