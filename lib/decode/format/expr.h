/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The arguments of a print format, as typed trees. The constructors apply C's conversions and fold
 * constants. They never return NULL: a fault is noted in the pool, and the result is unknown.
 */
#pragma once

#include "decode/record.h"

#define EXPR_MAX_DEPTH 256
#define EXPR_MAX_WEIGHT 16384
#define EXPR_MAX_ARGS 7

enum expr_kind {
	EXPR_UNKNOWN, /* only the kernel could tell */
	EXPR_CONSTANT,
	EXPR_LOAD,	/* an integer at a fixed offset in the record */
	EXPR_DEREF,	/* an integer at a computed one */
	EXPR_LENGTH,	/* of a field's data */
	EXPR_CAST,	/* of an integer */
	EXPR_OPERATION, /* on one or two integers */
	EXPR_CHOICE,
	EXPR_LITERAL,
	EXPR_FIELD,   /* the address of a field's data */
	EXPR_ADVANCE, /* an address, plus some bytes */
	EXPR_CALL,    /* of a helper that prints */
};

enum expr_class {
	CLASS_INTEGER, /* kernel addresses too */
	CLASS_DATA,    /* an address of bytes that we have */
	CLASS_TEXT,    /* can only be printed */
};

enum operation {
	OP_MUL,
	OP_DIV,
	OP_MOD,
	OP_ADD,
	OP_SUB,
	OP_AND,
	OP_XOR,
	OP_OR,
	OP_SHL,
	OP_SHR,
	OP_LT,
	OP_LE,
	OP_GT,
	OP_GE,
	OP_EQ,
	OP_NE,
	OP_LOGICAL_AND,
	OP_LOGICAL_OR,
	OP_SWAP_BYTES,
};

/* One line of a __print_flags() or __print_symbolic() table. */
struct named_value {
	uint64_t value;
	const char *name;
};

struct expr {
	enum expr_kind kind;
	enum expr_class class;
	struct c_type type;
	const struct expr *args[EXPR_MAX_ARGS];

	uint32_t depth;
	uint32_t weight; /* nodes visited to evaluate it, at most */
	/* If it depends on one EXPR_LOAD and nothing else in the record, that load. */
	const struct expr *sole_input;
	bool varies;	 /* it depends on the record */
	bool shows_data; /* printing it may copy bytes from the record */

	union {
		uint64_t value;
		uint32_t offset;
		enum operation operation;
		struct bytes literal;
		struct field field;
		struct {
			const struct helper *helper;
			const struct named_value *table;
			size_t table_len;
			bool lacks_names; /* so that a value not in the table is unknown */
		};
	};
};

struct expr_pool {
	struct arena *arena;
	struct abi abi;
	const char *fault; /* the first */
};

extern const struct expr expr_unknown;

/* The fault of a print format that is not C. */
extern const char malformed_format[];

/* Returns &expr_unknown. */
const struct expr *expr_fail(struct expr_pool *pool, const char *fault);

/* A node like @model, with what follows from its arguments filled in. */
const struct expr *expr_create(struct expr_pool *pool, struct expr model);

const struct expr *expr_constant(struct expr_pool *pool, uint64_t value, struct c_type type);
const struct expr *expr_literal(struct expr_pool *pool, const char *text, size_t len);

/* REC->field: its value, or its address if it is an array. */
const struct expr *expr_field(struct expr_pool *pool, const struct field *field);
const struct expr *expr_field_address(struct expr_pool *pool, const struct field *field);

const struct expr *expr_cast(struct expr_pool *pool, const struct expr *arg, struct c_type type);
const struct expr *expr_deref(struct expr_pool *pool, const struct expr *pointer);
const struct expr *expr_address_of(struct expr_pool *pool, const struct expr *arg);
const struct expr *expr_binary(struct expr_pool *pool, enum operation operation,
			       const struct expr *left, const struct expr *right);
const struct expr *expr_choice(struct expr_pool *pool, const struct expr *condition,
			       const struct expr *yes, const struct expr *no);
