/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Computes expressions on one record. Nothing outside the record is ever read. */
#pragma once

#include "decode/format/expr.h"
#include "decode/symbols/stack.h"

/* What is known of a record besides its bytes. */
struct record_context {
	uint64_t time;
	bool in_nanoseconds;
	char comm[TASK_NAME_SIZE];
};

struct evaluation {
	struct abi abi;
	struct record record;
	struct record_context context; /* only for a type that needs it */
	struct catalog *catalog;
	struct symtab *symtab;
	struct symtab_usage *usage;
	struct frame_table *frames;
	struct buf *out;

	/* Set when a result must not be believed. It stays set until the caller clears it. */
	bool is_unknown;
	const char *fault; /* why, if the record is to blame */
};

#define FAULT_SHORT_RECORD "a record is shorter than its format"
#define FAULT_OUTSIDE_RECORD "a string or array points outside its record"

/* Returns 0, for `return eval_fail(...)`. @fault may be NULL. */
static inline int eval_fail(struct evaluation *eval, const char *fault)
{
	eval->is_unknown = true;
	if (fault)
		eval->fault = fault;
	return 0;
}

uint64_t eval_compound(struct evaluation *eval, const struct expr *expr);

/* NOLINTNEXTLINE(misc-no-recursion): bounded by EXPR_MAX_DEPTH */
static inline uint64_t eval_integer(struct evaluation *eval, const struct expr *expr)
{
	unsigned int size = expr->type.size;

	if (expr->kind != EXPR_LOAD)
		return eval_compound(eval, expr);
	if (unlikely(expr->offset + size > eval->record.size))
		return eval_fail(eval, FAULT_SHORT_RECORD);
	return c_narrow(load_uint(eval->abi, eval->record.data + expr->offset, size), size,
			expr->type.is_signed);
}

/* What is at an address, to the end of its field. */
bool eval_data(struct evaluation *eval, const struct expr *expr, struct bytes *ret);

/* @len bytes at an address, or NULL. As in the kernel, they may run on past the field. */
const uint8_t *eval_bytes(struct evaluation *eval, const struct expr *expr, uint64_t len);

/* Appends what %s would. */
void eval_text(struct evaluation *eval, const struct expr *expr);
