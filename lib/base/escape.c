// SPDX-License-Identifier: LGPL-2.1-or-later
#include "base/escape.h"

#include "base/parse.h"

#define C1_END 0xa0

size_t utf8_sequence(const uint8_t *text, size_t left, bool *is_valid)
{
	uint8_t lead = *text;
	size_t need = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2, len = 1;
	/* The second byte rules out overlong forms, surrogates, and anything past U+10FFFF. */
	uint8_t low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
	uint8_t high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;

	for (; lead >= 0xc2 && lead <= 0xf4 && len < MIN(need, left);
	     len++, low = 0x80, high = 0xbf)
		if (text[len] < low || text[len] > high)
			break;
	*is_valid = len == need;
	return len;
}

uint32_t utf8_code_point(const uint8_t *text, size_t len)
{
	uint32_t code = *text & 0x7f >> len;

	for (size_t i = 1; i < len; i++)
		code = code << 6 | (text[i] & 0x3f);
	return code;
}

bool is_unicode_control(uint32_t code)
{
	static const uint16_t ranges[][2] = {
		{ 0x0080, 0x009f }, /* C1, which has the next-line control */
		{ 0x061c, 0x061c }, /* the Arabic letter mark */
		{ 0x200e, 0x200f }, /* the other directional marks */
		{ 0x2028, 0x2029 }, /* the line and paragraph separators */
		{ 0x202a, 0x202e }, /* directional embeddings and overrides */
		{ 0x2066, 0x2069 }, /* directional isolates */
	};

	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++)
		if (code >= ranges[i][0] && code <= ranges[i][1])
			return true;
	return false;
}

size_t next_character(const uint8_t *text, size_t left, bool *is_control)
{
	bool is_valid = false;
	size_t len = *text < 0x80 ? 1 : utf8_sequence(text, left, &is_valid);

	if (is_valid) {
		*is_control = is_unicode_control(utf8_code_point(text, len));
		return len;
	}
	/*
	 * Terminals obey bare C1 bytes, so those are escaped. Every Unicode control contains one,
	 * so none can be put together from two strings.
	 */
	*is_control = *text < ' ' || (*text >= 0x7f && *text < C1_END);
	return 1;
}

static void escape_from(struct buf *buf, size_t start, bool keep_layout)
{
	auto_buf struct buf raw = { 0 };
	bool is_control = false;

	buf_add(&raw, buf->data + start, buf->len - start);
	buf->len = start;
	buf->failed |= raw.failed;
	for (size_t at = 0, pending = 0; at < raw.len; at++, pending--) {
		const uint8_t *byte = (uint8_t *)raw.data + at;
		bool is_layout = *byte == '\n' || *byte == '\t';

		if (!pending)
			pending = next_character(byte, raw.len - at, &is_control);
		if (!is_control || (is_layout && keep_layout))
			buf_add(buf, byte, 1);
		else if (is_layout)
			buf_add_str(buf, *byte == '\n' ? "\\n" : "\\t");
		else
			buf_printf(buf, "\\x%02x", *byte);
	}
}

static inline void escape(struct buf *buf, size_t start, bool keep_layout)
{
	if (start >= buf->len || !buf_reserve(buf, VECTOR_SIZE))
		return;
	start += printable_len(buf->data + start, buf->len - start);
	if (unlikely(start < buf->len))
		escape_from(buf, start, keep_layout);
}

void escape_controls(struct buf *buf, size_t start)
{
	escape(buf, start, false);
}

void escape_terminal_controls(struct buf *buf, size_t start)
{
	escape(buf, start, true);
}

void escape_word(struct buf *out, const void *text, size_t len)
{
	for (const uint8_t *at = text; len--; at++) {
		if (*at <= ' ' || *at == '%' || *at > '~')
			buf_printf(out, "%%%02X", *at);
		else
			buf_add_char(out, (char)*at);
	}
}

size_t unescape_word(char *word)
{
	size_t len = 0;

	for (const char *at = word; *at; at++) {
		char digits[3] = "";
		const char *end = digits;
		uint64_t byte;

		if (*at == '%' && at[1] && at[2])
			memcpy(digits, at + 1, 2);
		if (parse_digits(&end, 16, &byte) && end == digits + 2)
			at += 2;
		else
			byte = (uint8_t)*at;
		word[len++] = (char)byte;
	}
	word[len] = '\0';
	return len;
}
