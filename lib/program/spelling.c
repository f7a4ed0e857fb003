// SPDX-License-Identifier: LGPL-2.1-or-later
#include "program/spelling.h"

#include <ctype.h>

#include "base/parse.h"

#define BLANKS " \t"

/* Tokens. */

static bool is_word_byte(char c)
{
	return isalnum((uint8_t)c) || c == '_' || (uint8_t)c >= 0x80;
}

static size_t word_len(const char *text)
{
	size_t len = 0;

	while (is_word_byte(text[len]))
		len++;
	return len;
}

static bool starts_with_word(const char *text, const char *word)
{
	return skip_prefix(text, word) && !is_word_byte(text[strlen(word)]);
}

/* A sign comes before any that is a prefix of it. */
static size_t sign_len(const char *text)
{
	static const char *const signs[] = { "<=>", "<<=", ">>=", "->*", "()", "[]", "<<",
					     ">>",  "->",  "++",  "--",	 "&&", "||" };

	for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
		if (skip_prefix(text, signs[i]))
			return strlen(signs[i]);
	if (!*text || !strchr("+-*/%^&|~!=<>,", *text))
		return 0;
	return text[1] == '=' ? 2 : 1;
}

/* A word, an operator with its sign, an arrow, or else one byte. Only that last can be a bracket.
 */
static size_t token_len(const char *text)
{
	size_t len = word_len(text), gap = strspn(text + len, BLANKS);
	size_t sign = starts_with_word(text, "operator") ? sign_len(text + len + gap) : 0;

	if (sign && !(gap && is_word_byte(text[len + gap + sign])))
		return len + gap + sign;
	return len ?: skip_prefix(text, "->") ? 2 : 1;
}

/* The same, but brackets and all that is within them are one. */
static size_t group_len(const char *text)
{
	size_t len = 0, depth = 0;

	do {
		if (strchr("(<[{", text[len]))
			depth++;
		else if (strchr(")>]}", text[len]))
			depth -= !!depth;
		len += token_len(text + len);
	} while (depth && text[len]);
	return len;
}

/* As the kernel has them: NAME=..., a register, a variable, an address, an offset or a constant. */
static bool starts_arguments(const char *text)
{
	text += strspn(text, BLANKS);
	return !*text || strchr("%$@+-\\,", *text) ||
	       (text[word_len(text)] == '=' && token_len(text) == word_len(text));
}

size_t function_name_len(const char *text)
{
	size_t len = 0;

	while (text[len] && !strchr(",+", text[len]) &&
	       !(strchr(BLANKS, text[len]) && starts_arguments(text + len)))
		len += group_len(text + len);
	return len;
}

/* Spellings. */

static const char *skip_any(const char *text, const char *const *prefixes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (skip_prefix(text, prefixes[i]))
			return text + strlen(prefixes[i]);
	return NULL;
}

/* Returns what follows the part that @text starts with, or NULL if the spelling has that part. */
static const char *skip_omitted(const char *text, unsigned int omissions)
{
	static const char *const details[] = { "(anonymous namespace)::", "__cxx11::" };

	if (skip_prefix(text, "[abi:") || skip_prefix(text, CLONE_MARK))
		return text + group_len(text);
	if (!(omissions & OMITS_DETAILS))
		return NULL;
	if (starts_with_word(text, "const"))
		return text + strlen("const");
	return skip_any(text, details, ARRAY_SIZE(details));
}

static void add_tokens(const char *text, const char *end, unsigned int omissions, struct buf *out)
{
	while (text < end) {
		const char *rest = skip_omitted(text, omissions);

		if (rest) {
			text = rest;
		} else if (skip_prefix(text, "(void)")) {
			buf_add_str(out, "()");
			text += strlen("(void)");
		} else {
			for (size_t len = token_len(text); len; len--, text++)
				if (!strchr(BLANKS, *text))
					buf_add_char(out, *text);
		}
	}
}

/* Those of an enclosing function, as in f(int)::{lambda()#1}, are a part of the name. */
static bool are_parameters(const char *text)
{
	const char *rest = text + group_len(text);

	return *text == '(' && !skip_prefix(skip_prefix(rest, " const") ?: rest, "::");
}

/* What comes before the last space between two names is a return type, as in "char* f<int>()". */
static const char *skip_return_type(const char *name)
{
	const char *start = name;
	bool follows_scope = false;

	for (const char *at = name; *at && !are_parameters(at); at += group_len(at)) {
		if (at > name && strchr(BLANKS "*&", at[-1]) && !follows_scope &&
		    !skip_prefix(at, "const::") && (word_len(at) || *at == '('))
			start = at;
		if (starts_with_word(at, "operator"))
			break;
		follows_scope = *at == ':' || (follows_scope && strchr(BLANKS, *at));
	}
	return skip_prefix(start, "::") ?: start;
}

/* The type in Rust's <Type> or <Type as Trait>. Returns what follows the brackets. */
static const char *add_self_type(const char *name, unsigned int omissions, struct buf *out)
{
	const char *rest = name + group_len(name);

	for (const char *at = name + 1; at < rest - 1 && !skip_prefix(at, " as ");
	     at += group_len(at))
		if (*at != '<' || !(omissions & OMITS_TEMPLATE_ARGUMENTS))
			add_tokens(at, at + group_len(at), omissions, out);
	return rest;
}

const char *function_spell(const char *name, unsigned int omissions, struct buf *out)
{
	const char *at = skip_return_type(name), *rest;

	out->len = 0;
	if (*at == '<' && omissions & OMITS_DETAILS)
		at = add_self_type(at, omissions, out);
	for (; *at && !are_parameters(at); at = rest) {
		const char *bracket = skip_prefix(at, "::<") ? at + strlen("::") : at;

		rest = skip_omitted(at, omissions);
		if (rest)
			continue;
		rest = bracket + group_len(bracket);
		if (*bracket != '<' || !out->len || !(omissions & OMITS_TEMPLATE_ARGUMENTS))
			add_tokens(bracket, rest, omissions, out);
	}
	if (!(omissions & OMITS_PARAMETERS))
		add_tokens(at, at + strlen(at), omissions, out);
	return buf_string(out) ?: "";
}
