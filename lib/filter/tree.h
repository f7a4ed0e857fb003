/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A parsed filter: comparisons, joined by && || and !. */
#pragma once

#include "base/cpu_set.h"
#include "filter/filter.h"

enum filter_op {
	FILTER_AND,
	FILTER_OR,
	FILTER_NOT,
	FILTER_EQ,
	FILTER_NE,
	FILTER_LE,
	FILTER_LT,
	FILTER_GE,
	FILTER_GT,
	FILTER_BITS,
	FILTER_GLOB,
};

enum operand_kind {
	OPERAND_NUMBER,
	OPERAND_QUOTED,
	OPERAND_WORD,
	OPERAND_CPUS, /* CPUS{0-3,8} */
};

struct filter_node {
	enum filter_op op;
	const struct filter_node *next;	    /* among the operands of the node above */
	const struct filter_node *operands; /* for FILTER_AND, FILTER_OR and FILTER_NOT */

	size_t index; /* counts the comparisons */
	const char *field;
	const char *written_name;	     /* the same, with any .comm */
	bool wants_function;		     /* FIELD.function */
	bool wants_comm;		     /* FIELD.comm */
	const struct task_field *task_field; /* what the name may stand for, or NULL */
	bool is_of_task; /* the name has "task.", and so stands for nothing else */
	const struct frame_field *frame_field; /* the same two, for "stack." */
	bool is_of_stack;
	enum operand_kind kind;
	const char *text;
	bool is_list; /* it is A|B, with no quotes, and so can only be some names of a number */
	uint64_t number;
	const struct cpu_set *cpus;
};

struct filter {
	struct arena arena;
	const struct filter_node *root;
	size_t comparison_count;
};

static inline bool has_text(const struct filter_node *node)
{
	return node->kind == OPERAND_QUOTED || node->kind == OPERAND_WORD;
}

/* As C writes one, with any minus sign. */
bool filter_parse_integer(const char *text, uint64_t *ret);
