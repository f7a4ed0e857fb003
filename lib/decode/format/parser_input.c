// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/format/parser_input.h"

#include <stdio.h>

#include "base/escape.h"

#define MAX_LITERAL_SIZE (4 * KIB)
#define FIELD_NAME_SIZE 256

struct token peek_token(const struct parser *parser, const struct token *token)
{
	return token_after(parser->pool->abi, token);
}

struct token take_token(struct parser *parser)
{
	struct token taken = parser->token;

	parser->token =
		parser->pool->fault ? token_at(parser->pool->abi, "") : peek_token(parser, &taken);
	return taken;
}

bool accept_token(struct parser *parser, const char *text)
{
	if (parser->pool->fault || !token_is(&parser->token, text))
		return false;
	take_token(parser);
	return true;
}

const struct expr *fail_malformed(struct parser *parser)
{
	return expr_fail(parser->pool, malformed_format);
}

void expect_token(struct parser *parser, const char *text)
{
	if (!accept_token(parser, text))
		fail_malformed(parser);
}

const struct expr *skip_group(struct parser *parser)
{
	for (size_t open = 1; open;) {
		struct token token = take_token(parser);

		if (token.kind == TOKEN_END)
			return fail_malformed(parser);
		if (token.kind == TOKEN_PUNCT)
			open += !!strchr("([{", *token.text) - !!strchr(")]}", *token.text);
	}
	return &expr_unknown;
}

const struct local *find_local(const struct parser *parser, const struct token *name)
{
	for (size_t i = parser->local_count; i--;)
		if (parser->locals[i].name.len == name->len &&
		    !memcmp(parser->locals[i].name.text, name->text, name->len))
			return &parser->locals[i];
	return NULL;
}

/* A typedef that we do not know may be the type of one of the event's fields. */
static struct c_type resolve_type(const struct parser *parser, const char *text, size_t len)
{
	struct c_type type = c_type_parse(parser->pool->abi, text, len);

	for (size_t i = 0; !type.size && i < parser->type->field_count; i++) {
		const struct field *field = &parser->type->fields[i];

		if (field->kind == FIELD_INTEGER && !strncmp(field->type, text, len) &&
		    !field->type[len])
			type = (struct c_type){ .size = field->size,
						.is_signed = field->is_signed };
	}
	return type;
}

static bool starts_operand(const struct token *token)
{
	return token->kind == TOKEN_PUNCT ? strchr("(~", *token->text) || token_is(token, "!") :
					    token->kind != TOKEN_END;
}

/* Without declarations to go by, a lone word is judged by what follows it. */
bool accept_type(struct parser *parser, bool is_likely, struct c_type *ret)
{
	struct token first = peek_token(parser, &parser->token), last = first,
		     next = peek_token(parser, &last);
	struct token after;

	if (!token_is(&parser->token, "(") || first.kind != TOKEN_WORD ||
	    find_local(parser, &first))
		return false;
	while (next.kind == TOKEN_WORD || token_is(&next, "*")) {
		if (token_is(&last, "*") && next.kind == TOKEN_WORD &&
		    !c_type_starts_with(next.text, next.len))
			return false;
		last = next;
		next = peek_token(parser, &last);
	}
	after = peek_token(parser, &next);
	if (!token_is(&next, ")") ||
	    !(is_likely || last.text != first.text || c_type_starts_with(first.text, first.len) ||
	      starts_operand(&after)))
		return false;
	*ret = resolve_type(parser, first.text, last.text + last.len - first.text);
	parser->token = after;
	return true;
}

const struct expr *parse_strings(struct parser *parser)
{
	auto_buf struct buf text = { 0 };

	while (parser->token.kind == TOKEN_STRING) {
		struct token token = take_token(parser);

		token_unquote(&token, &text);
	}
	escape_terminal_controls(&text, 0);
	if (text.failed || text.len > MAX_LITERAL_SIZE)
		return expr_fail(parser->pool, "a string is too long");
	return expr_literal(parser->pool, text.data, text.len);
}

/* A name may have members, as ent.pid, which is the kernel's own name for common_pid. */
const struct field *parse_field_name(struct parser *parser)
{
	struct token first = take_token(parser), last = first;
	char name[FIELD_NAME_SIZE];
	const struct field *field;

	while (accept_token(parser, "."))
		last = take_token(parser);
	if (first.kind != TOKEN_WORD || last.kind != TOKEN_WORD) {
		fail_malformed(parser);
		return NULL;
	}
	snprintf(name, sizeof(name), "%.*s", (int)(last.text + last.len - first.text), first.text);
	field = event_type_field(parser->type, name);
	if (!field && token_is(&first, "ent")) {
		snprintf(name, sizeof(name), "common_%.*s", (int)last.len, last.text);
		field = event_type_field(parser->type, name);
	}
	return field;
}

const struct expr *parse_field_argument(struct parser *parser)
{
	const struct field *field = parse_field_name(parser);
	struct field string;
	struct token index;

	if (!field)
		return &expr_unknown;
	if (!accept_token(parser, "["))
		return expr_field_address(parser->pool, field);
	index = take_token(parser);
	expect_token(parser, "]");
	if (field->kind != FIELD_STRING_ARRAY || index.value >= field->size / 4)
		return fail_malformed(parser);
	string = field_string_at(field, index.value);
	return expr_field_address(parser->pool, &string);
}

bool accept_record(struct parser *parser)
{
	struct token token = parser->token;
	unsigned int open = 0;

	for (; token_is(&token, "(") && open < 4; token = peek_token(parser, &token))
		open++;
	if (!token_is(&token, "REC"))
		return false;
	for (token = peek_token(parser, &token); open && token_is(&token, ")");
	     token = peek_token(parser, &token))
		open--;
	if (open || !token_is(&token, "->"))
		return false;
	parser->token = peek_token(parser, &token);
	return true;
}

bool accept_static_check(struct parser *parser)
{
	static const char *const start[] = { "(", "struct", "{", "int", ":" };
	struct token token = parser->token;

	for (size_t i = 0; i < ARRAY_SIZE(start); i++, token = peek_token(parser, &token))
		if (!token_is(&token, start[i]))
			return false;
	take_token(parser);
	skip_group(parser);
	return true;
}
