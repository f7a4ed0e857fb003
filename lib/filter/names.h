/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A comparison of a number with names, as in prev_state==S, becomes a test: an expression over the
 * record, of the kind that print formats are made of. It is true if it is not zero.
 */
#pragma once

#include "decode/format/expr.h"
#include "filter/tree.h"

#define MAX_NAMES 64

/* What was written between the bars of A|B|C. Each is a name or a number. */
struct name_list {
	const char *items[MAX_NAMES];
	size_t count;
};

struct named_field {
	const struct filter_scope *scope;
	const struct event_type *type;
	const struct field *field;
	struct expr_pool *pool;
};

typedef void name_listener(void *context, const char *name);

/* One source of names. */
struct vocabulary {
	/*
	 * Whether the field has any of @names, or if @is_exact, is just those. NULL if one is not
	 * among its names.
	 */
	const struct expr *(*test)(const struct named_field *named, const struct name_list *names,
				   bool is_exact);
	void (*each_name)(const struct named_field *named, name_listener *visit, void *context);
};

/* Those of the print format; of a system call's arguments; of signals; and of errors. */
extern const struct vocabulary shown_names, argument_names, signal_names, error_names;

/* Whether @node would compare @field, which may be NULL, with names. */
bool compares_names(const struct filter_node *node, const struct field *field);

/* The test for such a comparison, from @arena. NULL if there is none, or if @arena has failed. */
const struct expr *names_test(const struct filter_node *node, const struct filter_scope *scope,
			      const struct event_type *type, struct arena *arena);

/* For vocabularies. These leave out what is constant. */

const struct expr *test_constant(struct expr_pool *pool, bool is_true);
const struct expr *test_both(struct expr_pool *pool, const struct expr *a, const struct expr *b);
const struct expr *test_either(struct expr_pool *pool, const struct expr *a, const struct expr *b);
const struct expr *test_not(struct expr_pool *pool, const struct expr *test);
/* (@value & @mask) == @bits */
const struct expr *test_bits(struct expr_pool *pool, const struct expr *value, uint64_t mask,
			     uint64_t bits);

/* Appends @test in the kernel's syntax. False unless it comes down to some bits of fields. */
bool test_print_for_kernel(const struct expr *test, const struct event_type *type, struct buf *out);
