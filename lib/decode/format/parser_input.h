/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the parser takes without recursion: tokens, and the phrases that hold no expression. */
#pragma once

#include "decode/btf/enums.h"
#include "decode/format/expr.h"
#include "decode/format/lexer.h"

#define MAX_LOCALS 32

/* A variable of a statement expression, which stands for what it was first given. */
struct local {
	struct token name;
	const struct expr *value;
};

struct parser {
	struct expr_pool *pool;
	const struct event_type *type;
	struct enums *enums;
	struct token token;
	unsigned int depth;
	size_t local_count;
	struct local locals[MAX_LOCALS];
};

struct token peek_token(const struct parser *parser, const struct token *token);
/* After a fault there are no more tokens, so that every loop ends. */
struct token take_token(struct parser *parser);
void expect_token(struct parser *parser, const char *text);
const struct expr *fail_malformed(struct parser *parser);

/* Moves past the bracket that closes the one just taken. */
const struct expr *skip_group(struct parser *parser);

const struct local *find_local(const struct parser *parser, const struct token *name);

/* Each of these takes its phrase if that is next, and returns whether it was. */

bool accept_token(struct parser *parser, const char *text);
/* "(type)". With @is_likely, any lone word passes for a type. */
bool accept_type(struct parser *parser, bool is_likely, struct c_type *ret);
/* "REC->", with any parentheses around REC. */
bool accept_record(struct parser *parser);
/* "(struct { int: ...; })", the empty struct with which ARRAY_SIZE() checks its argument. */
bool accept_static_check(struct parser *parser);

/* Adjacent string literals, joined. */
const struct expr *parse_strings(struct parser *parser);
/* NULL if the event has no such field. */
const struct field *parse_field_name(struct parser *parser);
/* A field's bare name, as __get_str() takes it. The result is the field's address. */
const struct expr *parse_field_argument(struct parser *parser);
