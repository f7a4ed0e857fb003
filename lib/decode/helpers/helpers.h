/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The functions that a print format may call. To add one, add a row to a table. */
#pragma once

#include "decode/print/eval.h"

struct helper {
	const char *name;
	/*
	 * A letter for each argument: e for an expression, f for a field's bare name (which arrives
	 * as its address), and last T for a table of { value, "name" }.
	 */
	const char *signature;

	/* Either it is rewritten into another expression, */
	const struct expr *(*lower)(struct expr_pool *pool, const struct helper *helper,
				    const struct expr *const *args);
	/* or it appends text to eval->out. */
	void (*print)(struct evaluation *eval, const struct expr *call);

	uint8_t size;	   /* of the integers that it handles; 0 for long */
	bool breaks_lines; /* its newlines are layout, and it copies no string from the record */
};

/* Each ends with a row that has no name. */
extern const struct helper kernel_helpers[];
extern const struct helper subsystem_helpers[];
extern const struct helper own_helpers[]; /* for the formats that builtin_formats.c writes */

static inline bool expr_calls(const struct expr *expr, const char *helper)
{
	return expr->kind == EXPR_CALL && !strcmp(expr->helper->name, helper);
}
