// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/format/parser.h"

#include "base/parse.h"
#include "decode/format/parser_input.h"
#include "decode/helpers/helpers.h"
#include "decode/helpers/scsi.h"

static const struct binary_operator {
	const char *text;
	int precedence;
	enum operation operation;
} binary_operators[] = {
	{ "*", 10, OP_MUL }, { "/", 10, OP_DIV },	  { "%", 10, OP_MOD },
	{ "+", 9, OP_ADD },  { "-", 9, OP_SUB },	  { "<<", 8, OP_SHL },
	{ ">>", 8, OP_SHR }, { "<", 7, OP_LT },		  { "<=", 7, OP_LE },
	{ ">", 7, OP_GT },   { ">=", 7, OP_GE },	  { "==", 6, OP_EQ },
	{ "!=", 6, OP_NE },  { "&", 5, OP_AND },	  { "^", 4, OP_XOR },
	{ "|", 3, OP_OR },   { "&&", 2, OP_LOGICAL_AND }, { "||", 1, OP_LOGICAL_OR },
};

/* NOLINTBEGIN(misc-no-recursion): bounded by EXPR_MAX_DEPTH */

static const struct expr *parse_expression(struct parser *parser);
static const struct expr *parse_unary(struct parser *parser);

/*
 * Parses { value, "name" } pairs, up to one with no name. A pair whose value is unknown is left
 * out. With no BTF at all, a number is then printed for the name. With BTF it is unknown, since a
 * number would pass for the kernel's text.
 */
static void parse_table(struct parser *parser, struct expr *call)
{
	unsigned int size = call->helper->size ?: parser->pool->abi.long_size;
	auto_array ARRAY(struct named_value) table = { 0 };
	bool has_ended = false;

	while (accept_token(parser, ",") && accept_token(parser, "{")) {
		const struct expr *value = &expr_unknown, *name = &expr_unknown;

		if (!token_is(&parser->token, "}"))
			value = parse_expression(parser);
		if (accept_token(parser, ",") && !token_is(&parser->token, "}"))
			name = parse_expression(parser);
		accept_token(parser, ",");
		expect_token(parser, "}");

		has_ended |= name->kind != EXPR_LITERAL;
		if (!has_ended && value->kind != EXPR_CONSTANT)
			call->lacks_names |=
				enums_are_known(parser->enums) || parser->type->has_resolved_enums;
		if (has_ended || value->kind != EXPR_CONSTANT)
			continue;
		if (!array_add(&table, (struct named_value){ c_narrow(value->value, size, false),
							     (const char *)name->literal.data }))
			expr_fail(parser->pool, "out of memory");
	}
	call->table = (void *)arena_copy(parser->pool->arena, table.items,
					 table.count * sizeof(struct named_value));
	call->table_len = table.count;
	if (!call->table)
		expr_fail(parser->pool, "out of memory");
}

static const struct helper *find_helper(const struct token *name)
{
	static const struct helper *const tables[] = { kernel_helpers, subsystem_helpers,
						       own_helpers };

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		for (const struct helper *helper = tables[i]; helper->name; helper++)
			if (token_is(name, helper->name))
				return helper;
	return NULL;
}

static const struct expr *parse_call(struct parser *parser, const struct token *name)
{
	const struct helper *helper = find_helper(name);
	struct expr call = { .kind = EXPR_CALL, .class = CLASS_TEXT, .helper = helper };

	if (!helper)
		return skip_group(parser);
	for (size_t i = 0; helper->signature[i]; i++) {
		if (helper->signature[i] == 'T') {
			parse_table(parser, &call);
			break;
		}
		if (i)
			expect_token(parser, ",");
		call.args[i] = helper->signature[i] == 'f' ? parse_field_argument(parser) :
							     parse_expression(parser);
	}
	expect_token(parser, ")");
	if (helper->lower)
		return helper->lower(parser->pool, helper, call.args);
	call.type = c_pointer_to(parser->pool->abi, c_unsigned(1));
	return expr_create(parser->pool, call);
}

static const struct expr *parse_word(struct parser *parser)
{
	struct token word = take_token(parser);
	const struct local *local = find_local(parser, &word);
	struct c_type type;
	uint64_t value;

	if (accept_token(parser, "("))
		return parse_call(parser, &word);
	if (local)
		return local->value;
	if (token_is(&word, "true") || token_is(&word, "false") || token_is(&word, "NULL"))
		return expr_constant(parser->pool, *word.text == 't', C_INT);
	if (enums_find(parser->enums, word.text, word.len, &value, &type))
		return expr_constant(parser->pool, value, type);
	if (scsi_find_enum(word.text, word.len, &value))
		return expr_constant(parser->pool, value, C_INT);
	return &expr_unknown;
}

static bool is_typeof(const struct token *token)
{
	return token_is(token, "typeof") || token_is(token, "__typeof__") ||
	       token_is(token, "__typeof");
}

/* From "typeof" to the end of any stars after it. */
static struct c_type parse_typeof(struct parser *parser)
{
	struct c_type type;

	take_token(parser);
	if (!accept_type(parser, false, &type)) {
		const struct expr *model = parse_unary(parser);

		type = model->kind == EXPR_UNKNOWN ? c_unsigned(0) : model->type;
	}
	while (accept_token(parser, "*"))
		type = c_pointer_to(parser->pool->abi, type);
	return type;
}

/* Takes "type name =", if that is next. */
static bool accept_declarator(struct parser *parser, struct c_type *type, struct token *name)
{
	struct token first = parser->token, next = peek_token(parser, &first);

	if (is_typeof(&first)) {
		*type = parse_typeof(parser);
		*name = take_token(parser);
		return accept_token(parser, "=");
	}
	for (*name = first; next.kind == TOKEN_WORD || token_is(&next, "*");
	     next = peek_token(parser, name))
		*name = next;
	if (first.kind != TOKEN_WORD || name->text == first.text || !token_is(&next, "="))
		return false;
	*type = c_type_parse(parser->pool->abi, first.text, name->text - first.text);
	parser->token = peek_token(parser, &next);
	return true;
}

/* Takes "(void) value;", with which the older min() and max() compare their types. */
static bool accept_discarded(struct parser *parser)
{
	struct token second = peek_token(parser, &parser->token);

	if (!token_is(&parser->token, "(") || !token_is(&second, "void"))
		return false;
	parse_expression(parser);
	return accept_token(parser, ";");
}

/* Takes "type name = value;", if that is next. */
static bool accept_declaration(struct parser *parser)
{
	const struct expr *value;
	struct c_type type;
	struct token name;

	if (parser->local_count == MAX_LOCALS || !accept_declarator(parser, &type, &name))
		return false;
	value = expr_cast(parser->pool, parse_expression(parser), type);
	if (parser->local_count < MAX_LOCALS)
		parser->locals[parser->local_count++] = (struct local){ name, value };
	return accept_token(parser, ";");
}

/* ({ ... }), as min() and max() expand to. One with real statements has an unknown value. */
static const struct expr *parse_statements(struct parser *parser)
{
	struct token start = parser->token;
	size_t outer_locals = parser->local_count;
	const struct expr *value;

	while (accept_declaration(parser) || accept_discarded(parser))
		continue;
	value = parse_expression(parser);
	parser->local_count = outer_locals;
	if (accept_token(parser, ";") && accept_token(parser, "}"))
		return value;
	if (parser->pool->fault && parser->pool->fault != malformed_format)
		return &expr_unknown;
	parser->pool->fault = NULL;
	parser->token = start;
	return skip_group(parser);
}

static const struct expr *parse_primary(struct parser *parser)
{
	const struct field *field;
	const struct expr *inner;
	struct token number;

	if (accept_record(parser)) {
		field = parse_field_name(parser);
		return field ? expr_field(parser->pool, field) : &expr_unknown;
	}
	switch (parser->token.kind) {
	case TOKEN_NUMBER:
		number = take_token(parser);
		return expr_constant(parser->pool, number.value, number.type);
	case TOKEN_STRING:
		return parse_strings(parser);
	case TOKEN_WORD:
		return parse_word(parser);
	default:
		if (!accept_token(parser, "("))
			return fail_malformed(parser);
		inner = accept_token(parser, "{") ? parse_statements(parser) :
						    parse_expression(parser);
		while (accept_token(parser, ","))
			inner = parse_expression(parser);
		expect_token(parser, ")");
		return inner;
	}
}

static const struct expr *parse_postfix(struct parser *parser)
{
	const struct expr *value = parse_primary(parser), *index;

	for (;;) {
		if (accept_token(parser, "[")) {
			index = parse_expression(parser);
			expect_token(parser, "]");
			value = expr_deref(parser->pool,
					   expr_binary(parser->pool, OP_ADD, value, index));
		} else if (accept_token(parser, "->") || accept_token(parser, ".")) {
			take_token(parser);
			value = &expr_unknown;
		} else {
			return value;
		}
	}
}

static const struct expr *parse_sizeof(struct parser *parser)
{
	struct c_type size_type = c_unsigned(parser->pool->abi.long_size);
	const struct expr *arg;
	struct c_type type;
	uint32_t size;

	if (accept_static_check(parser))
		return expr_constant(parser->pool, 0, size_type);
	if (accept_type(parser, true, &type)) {
		size = type.size;
	} else {
		arg = parse_unary(parser);
		size = arg->kind == EXPR_UNKNOWN ? 0 :
		       arg->kind == EXPR_FIELD	 ? arg->field.size :
		       arg->kind == EXPR_LITERAL ? arg->literal.len + 1 :
						   arg->type.size;
	}
	return size ? expr_constant(parser->pool, size, size_type) : &expr_unknown;
}

static const struct expr *parse_cast(struct parser *parser, struct c_type type)
{
	struct enums *enums = parser->enums;
	const struct expr *arg;

	/* A compound literal. */
	if (accept_token(parser, "{"))
		return skip_group(parser);

	/*
	 * A name that is cast to a pointer is a variable, such as vmemmap_base, so BTF is not
	 * loaded to look it up.
	 */
	if (type.is_pointer && parser->token.kind == TOKEN_WORD &&
	    !skip_prefix(parser->token.text, "__"))
		parser->enums = NULL;
	arg = parse_unary(parser);
	parser->enums = enums;
	return expr_cast(parser->pool, arg, type);
}

static const struct expr *parse_prefixed(struct parser *parser)
{
	struct token second = peek_token(parser, &parser->token);
	struct expr_pool *pool = parser->pool;
	struct c_type type;

	if (accept_token(parser, "+"))
		return expr_binary(pool, OP_ADD, expr_constant(pool, 0, C_INT),
				   parse_unary(parser));
	if (accept_token(parser, "-"))
		return expr_binary(pool, OP_SUB, expr_constant(pool, 0, C_INT),
				   parse_unary(parser));
	if (accept_token(parser, "~"))
		return expr_binary(pool, OP_XOR, expr_constant(pool, -1, C_INT),
				   parse_unary(parser));
	if (accept_token(parser, "!"))
		return expr_binary(pool, OP_EQ, parse_unary(parser), expr_constant(pool, 0, C_INT));
	if (accept_token(parser, "*"))
		return expr_deref(pool, parse_unary(parser));
	if (accept_token(parser, "&"))
		return expr_address_of(pool, parse_unary(parser));
	if (accept_token(parser, "sizeof"))
		return parse_sizeof(parser);
	if (is_typeof(&second) && accept_token(parser, "(")) {
		type = parse_typeof(parser);
		expect_token(parser, ")");
		return parse_cast(parser, type);
	}
	if (accept_type(parser, false, &type))
		return parse_cast(parser, type);
	return parse_postfix(parser);
}

static const struct expr *nest(struct parser *parser, const struct expr *(*parse)(struct parser *))
{
	const struct expr *value;

	if (parser->pool->fault || parser->depth > EXPR_MAX_DEPTH)
		return expr_fail(parser->pool, "it is nested over 256 deep");
	parser->depth++;
	value = parse(parser);
	parser->depth--;
	return value;
}

static const struct expr *parse_unary(struct parser *parser)
{
	return nest(parser, parse_prefixed);
}

static const struct expr *parse_binary(struct parser *parser, int min_precedence)
{
	const struct expr *left = parse_unary(parser);

	for (;;) {
		const struct binary_operator *found = NULL;

		for (size_t i = 0; i < ARRAY_SIZE(binary_operators) && !found; i++)
			if (binary_operators[i].precedence >= min_precedence &&
			    accept_token(parser, binary_operators[i].text))
				found = &binary_operators[i];
		if (!found)
			return left;
		left = expr_binary(parser->pool, found->operation, left,
				   parse_binary(parser, found->precedence + 1));
	}
}

static const struct expr *parse_expression(struct parser *parser)
{
	const struct expr *condition = parse_binary(parser, 1), *yes;

	if (!accept_token(parser, "?"))
		return condition;
	yes = token_is(&parser->token, ":") ? condition : nest(parser, parse_expression);
	expect_token(parser, ":");
	return expr_choice(parser->pool, condition, yes, nest(parser, parse_expression));
}

/* NOLINTEND(misc-no-recursion) */

void parse_arguments(struct expr_pool *pool, const struct event_type *type, struct enums *enums,
		     const char *text, struct expr_list *args)
{
	struct parser parser = { pool, type, enums, .token = token_at(pool->abi, text) };

	while (accept_token(&parser, ",") && parser.token.kind != TOKEN_END) {
		const struct expr *arg = parse_expression(&parser);

		if (!array_add(args, arg))
			expr_fail(pool, "out of memory");
	}
	if (parser.token.kind != TOKEN_END)
		fail_malformed(&parser);
}
