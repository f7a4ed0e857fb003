// SPDX-License-Identifier: LGPL-2.1-or-later
#include "base/parse.h"

#include <ctype.h>
#include <string.h>

static unsigned int digit_value(char c)
{
	if (c >= '0' && c <= '9')
		return c - '0';
	c |= 0x20;
	return c >= 'a' && c <= 'f' ? c - 'a' + 10U : UINT8_MAX;
}

bool parse_digits(const char **text, unsigned int base, uint64_t *ret)
{
	const char *at = *text;
	uint64_t value = 0;

	for (; digit_value(*at) < base; at++)
		if (__builtin_mul_overflow(value, base, &value) ||
		    __builtin_add_overflow(value, digit_value(*at), &value))
			return false;
	if (at == *text)
		return false;
	*text = at;
	*ret = value;
	return true;
}

bool parse_number(const char *text, uint64_t *ret)
{
	return parse_digits(&text, 10, ret) && !*text;
}

const char *skip_prefix(const char *text, const char *prefix)
{
	size_t len = strlen(prefix);

	return strncmp(text, prefix, len) ? NULL : text + len;
}

bool take_line_with(const char **text, const char *prefix, struct buf *line)
{
	for (const char *end; (end = strchr(*text, '\n'));) {
		const char *start = skip_prefix(*text, prefix);

		*text = end + 1;
		if (start) {
			buf_clear(line);
			buf_add(line, start, end - start);
			return true;
		}
	}
	return false;
}

char *to_lower_case(char *text)
{
	for (char *c = text; *c; c++)
		*c = (char)tolower((uint8_t)*c);
	return text;
}

char *drop_carriage_returns(char *text)
{
	char *to = text;

	for (const char *from = text; *from; from++)
		if (from[0] != '\r' || from[1] != '\n')
			*to++ = *from;
	*to = '\0';
	return text;
}

void blank_lines_with_nuls(char *text, size_t len)
{
	char *end = text + len;

	for (char *nul; (nul = memchr(text, '\0', end - text));) {
		char *before = memrchr(text, '\n', nul - text), *line = before ? before + 1 : text;

		text = memchr(nul, '\n', end - nul) ?: end;
		memset(line, ' ', text - line);
	}
}
