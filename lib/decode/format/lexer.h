/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* C's tokens. */
#pragma once

#include "base/buf.h"
#include "decode/c_type.h"

enum token_kind {
	TOKEN_END,
	TOKEN_WORD,
	TOKEN_NUMBER, /* or a character */
	TOKEN_STRING, /* with its quotes */
	TOKEN_PUNCT,
	TOKEN_BAD,
};

struct token {
	enum token_kind kind;
	const char *text;
	size_t len;
	uint64_t value;
	struct c_type type;
};

/* The first token of @text, which ends with a NUL. */
struct token token_at(struct abi abi, const char *text);

static inline struct token token_after(struct abi abi, const struct token *token)
{
	return token_at(abi, token->text + token->len);
}

static inline bool token_is(const struct token *token, const char *text)
{
	return *token->text == *text && !strncmp(token->text, text, token->len) &&
	       !text[token->len];
}

/* Appends what a TOKEN_STRING stands for. */
void token_unquote(const struct token *token, struct buf *out);
