// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/format/lexer.h"

#include <ctype.h>

#include "base/parse.h"

static bool is_word_char(char c)
{
	return isalnum((uint8_t)c) || c == '_';
}

/* Reads one character of a literal, and moves past it. */
static char take_char(const char **text)
{
	static const char letters[] = "ntrabfve", meanings[] = "\n\t\r\a\b\f\v\033";
	const char *letter;
	uint64_t value = 0;
	char c = *(*text)++;

	if (c != '\\' || !**text)
		return c;
	if (**text >= '0' && **text <= '7') {
		for (int i = 0; i < 3 && **text >= '0' && **text <= '7'; i++)
			value = 8 * value + (*(*text)++ - '0');
		return (char)value;
	}
	c = *(*text)++;
	if (c == 'x' && parse_digits(text, 16, &value))
		return (char)value;
	letter = strchr(letters, c);
	return (char)(letter ? meanings[letter - letters] : c);
}

/* The first of int, unsigned, long and so on that the suffix allows and the value fits. */
static struct c_type literal_type(uint64_t value, unsigned int size, bool may_be_signed,
				  bool may_be_unsigned)
{
	if (size == 4 && may_be_signed && value <= INT32_MAX)
		return C_INT;
	if (size == 4 && may_be_unsigned && value <= UINT32_MAX)
		return c_unsigned(4);
	return (struct c_type){ .size = 8, .is_signed = may_be_signed && value <= INT64_MAX };
}

static const char *scan_number(struct abi abi, const char *text, struct token *token)
{
	unsigned int base = *text == '0' ? 8 : 10, longs = 0;
	bool is_unsigned = false;

	if (*text == '0' && ((text[1] | 0x20) == 'x' || (text[1] | 0x20) == 'b')) {
		base = (text[1] | 0x20) == 'x' ? 16 : 2;
		text += 2;
	}
	if (!parse_digits(&text, base, &token->value))
		return NULL;
	for (; *text && strchr("uUlL", *text); text++) {
		is_unsigned |= (*text | 0x20) == 'u';
		longs += (*text | 0x20) == 'l';
	}
	token->type = literal_type(token->value,
				   longs > 1 ? 8 :
				   longs     ? abi.long_size :
					       4,
				   !is_unsigned, is_unsigned || base != 10);
	return is_word_char(*text) ? NULL : text;
}

static const char *scan_quoted(const char *text, struct token *token)
{
	char quote = *text++;

	token->type = C_INT;
	while (*text && *text != quote)
		token->value = (uint8_t)take_char(&text);
	return *text ? text + 1 : NULL;
}

static const char *scan_punct(const char *text)
{
	static const char pairs[] = "->"
				    "<<"
				    ">>"
				    "<="
				    ">="
				    "=="
				    "!="
				    "&&"
				    "||"
				    "++"
				    "--";

	for (const char *pair = pairs; *pair; pair += 2)
		if (pair[0] == text[0] && pair[1] == text[1])
			return text + 2;
	return text + 1;
}

struct token token_at(struct abi abi, const char *text)
{
	struct token token = { .text = text + strspn(text, " \t\r\n") };
	const char *end = text = token.text;

	if (!*text) {
		token.kind = TOKEN_END;
	} else if (isdigit((uint8_t)*text)) {
		token.kind = TOKEN_NUMBER;
		end = scan_number(abi, text, &token);
	} else if (is_word_char(*text)) {
		token.kind = TOKEN_WORD;
		while (is_word_char(*end))
			end++;
	} else if (*text == '"' || *text == '\'') {
		token.kind = *text == '"' ? TOKEN_STRING : TOKEN_NUMBER;
		end = scan_quoted(text, &token);
	} else {
		token.kind = TOKEN_PUNCT;
		end = scan_punct(text);
	}
	if (!end)
		token.kind = TOKEN_BAD;
	token.len = end ? (size_t)(end - text) : strlen(text);
	return token;
}

void token_unquote(const struct token *token, struct buf *out)
{
	for (const char *at = token->text + 1; at < token->text + token->len - 1;)
		buf_add_char(out, take_char(&at));
}
