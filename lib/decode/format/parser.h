/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Parses the C expressions that follow the string of a print format. */
#pragma once

#include "base/array.h"
#include "decode/btf/enums.h"
#include "decode/format/expr.h"

struct expr_list {
	ARRAY_OF(const struct expr *);
};

/*
 * Appends to @args each argument of @text, which is empty or starts with a comma. A fault is left
 * in @pool. @enums may be NULL.
 */
void parse_arguments(struct expr_pool *pool, const struct event_type *type, struct enums *enums,
		     const char *text, struct expr_list *args);
