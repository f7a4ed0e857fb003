/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The general way to print an argument of a print format: any conversion, on any record. */
#pragma once

#include "decode/print/conversion.h"
#include "decode/print/eval.h"

struct argument {
	const struct expr *value;
	struct conversion conversion;
	const struct expr *width;     /* for a `*`, else NULL */
	const struct expr *precision; /* the same */
	bool needs_escape;
};

/* Appends it to eval->out, escaped, or a question mark if it is unknown. */
void print_argument(struct evaluation *eval, const struct argument *argument);

/* Appends @value to eval->out. Nothing is escaped. */
void print_value(struct evaluation *eval, const struct conversion *conversion,
		 const struct expr *value);
