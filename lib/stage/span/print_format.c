// SPDX-License-Identifier: LGPL-2.1-or-later
#include "stage/span/print_format.h"

#include <ctype.h>

#include "decode/format/builtin_formats.h"
#include "decode/format/lexer.h"
#include "decode/format/program.h"

/* One side's part of the format. */
struct part {
	const struct event_type *type;
	const char **names;
	struct buf *text; /* the inside of a string literal */
	struct buf *arguments;
};

/* The new name of the field that the @len bytes at @word name, or NULL. */
static const char *renamed(const struct part *part, const char *word, size_t len)
{
	for (size_t i = 0; i < part->type->field_count; i++) {
		const struct field *field = &part->type->fields[i];

		if (field->name_len == len && !memcmp(field->name, word, len))
			return part->names[i];
	}
	return NULL;
}

/* A label such as "pid=" follows its field's name. */
static void copy_text(const struct part *part, const char *text, const char *end)
{
	while (text < end) {
		size_t len = 0;
		const char *name;

		while (isalnum((uint8_t)text[len]) || text[len] == '_')
			len++;
		name = len && text[len] == '=' && !strchr("%\\", text[-1]) ?
			       renamed(part, text, len) :
			       NULL;
		len = MAX(len, 1);
		buf_add(part->text, name ?: text, name ? strlen(name) : len);
		text += len;
	}
}

/* A helper takes a field by its bare name. */
static bool could_be_field(const struct token *before, const struct token *token,
			   const struct token *after)
{
	if (token->kind != TOKEN_WORD || token_is(after, "("))
		return false;
	return token_is(before, "->") || ((token_is(before, "(") || token_is(before, ",")) &&
					  (token_is(after, ")") || token_is(after, ",")));
}

static void copy_format(const struct part *part, const char *format)
{
	struct abi abi = part->type->abi;
	struct token token = token_at(abi, format), before = token;

	for (; token.kind == TOKEN_STRING; token = token_after(abi, &token))
		copy_text(part, token.text + 1, token.text + token.len - 1);
	while (token.kind != TOKEN_END && token.kind != TOKEN_BAD) {
		struct token after = token_after(abi, &token);
		const char *name = could_be_field(&before, &token, &after) ?
					   renamed(part, token.text, token.len) :
					   NULL;

		buf_add(part->arguments, name ?: token.text, name ? strlen(name) : token.len);
		/* A field's name may have a dot in it, but no space. */
		if (!token_is(&token, ".") && !token_is(&after, "."))
			buf_add_char(part->arguments, ' ');
		before = token;
		token = after;
	}
}

static void add_event(struct catalog *catalog, const struct part *part)
{
	const struct program *program = catalog_program(catalog, part->type);
	auto_buf struct buf format = { 0 };
	bool shows_name;

	buf_printf(part->text, "%s: ", part->type->name);
	if (!program || program->fallback)
		builtin_formats_list_fields(part->type, &format);
	else if (!builtin_formats_rewrite(part->type, &format, &shows_name))
		buf_add_str(&format, part->type->print_format);
	copy_format(part, buf_string(&format) ?: "");
	part->text->failed |= !program || format.failed;
}

static void find_texts(const struct added_fields *added, struct argument_text *texts)
{
	array_for_each(field, added) {
		if (field->argument == NO_ARGUMENT)
			continue;
		if (field->kind == ADDED_POINTEE)
			texts[field->argument].pointee = field->name;
		else if (field->kind == ADDED_TARGET)
			texts[field->argument].target = field->name;
	}
}

static void add_arguments(const struct part *part, const struct added_fields *added)
{
	struct argument_text texts[CALL_MAX_ARGUMENTS] = { 0 };
	auto_buf struct buf format = { 0 };

	if (added)
		find_texts(added, texts);
	builtin_formats_list_arguments(part->type, texts, ARRAY_SIZE(texts), &format);
	copy_format(part, buf_string(&format) ?: "");
	part->text->failed |= format.failed;
}

void write_print_format(const struct layout_request *request, const char **const names[2],
			struct buf *out)
{
	const struct span_shape *shape = request->shape;
	const char *text = shape->text, *own = shape->arguments ?: "";
	auto_buf struct buf arguments = { 0 };

	buf_add_char(out, '"');
	for (enum span_side side = BEGINNING; strchr(text, '@'); side++) {
		struct part part = { request->sides[side], names[side], out, &arguments };

		buf_add(out, text, strcspn(text, "@"));
		buf_add(&arguments, own, strcspn(own, "@"));
		text = strchr(text, '@') + 1;
		own = strchr(own, '@') + 1;
		if (part.names && shape->inheritance == INHERITS_ARGUMENTS)
			add_arguments(&part, request->added);
		else if (part.names)
			add_event(request->catalog, &part);
	}
	buf_add_str(out, text);
	buf_add_str(&arguments, own);
	if (layout_adds_cut(request)) {
		buf_add_str(out, "%s");
		/* With a plain test, these words would stand for the field in tables too. */
		buf_add_str(&arguments, ", REC->cut > 0 ? \" cut=1\" : \"\"");
	}
	if (request->outcome != SPAN_UNPAIRED) {
		buf_add_str(out, request->counts_nanoseconds ? " <%s>" : " <%llu>");
		buf_add_str(&arguments, request->counts_nanoseconds ?
						", __duration(REC->duration)" :
						", REC->duration");
	}
	buf_printf(out, "\"%s", buf_string(&arguments) ?: "");
	out->failed |= arguments.failed;
}
