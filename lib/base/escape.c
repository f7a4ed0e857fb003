// SPDX-License-Identifier: LGPL-2.1-or-later
#include "base/escape.h"

#define UTF8_C1_LEAD 0xc2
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

/* How many bytes at @text are one character. Terminals obey C1 controls, bare or in UTF-8. */
static size_t next_character(const uint8_t *text, size_t left, bool keep_layout, bool *is_control)
{
	bool is_valid = false;
	size_t len = *text < 0x80 ? 1 : utf8_sequence(text, left, &is_valid);

	if (is_valid) {
		*is_control = *text == UTF8_C1_LEAD && text[1] < C1_END;
		return len;
	}
	*is_control = *text < ' ' ? !(keep_layout && (*text == '\n' || *text == '\t')) :
				    *text >= 0x7f && *text < C1_END;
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

		if (!pending)
			pending = next_character(byte, raw.len - at, keep_layout, &is_control);
		if (!is_control)
			buf_add(buf, byte, 1);
		else if (*byte == '\n' || *byte == '\t')
			buf_add_str(buf, *byte == '\n' ? "\\n" : "\\t");
		else
			buf_printf(buf, "\\x%02x", *byte);
	}
}

static inline void escape(struct buf *buf, size_t start, bool keep_layout)
{
	for (size_t at = start; at < buf->len; at++) {
		if (unlikely((uint8_t)buf->data[at] < ' ' || (uint8_t)buf->data[at] >= 0x7f)) {
			escape_from(buf, at, keep_layout);
			return;
		}
	}
}

void escape_controls(struct buf *buf, size_t start)
{
	escape(buf, start, false);
}

void escape_terminal_controls(struct buf *buf, size_t start)
{
	escape(buf, start, true);
}
