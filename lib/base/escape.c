// SPDX-License-Identifier: LGPL-2.1-or-later
#include "base/escape.h"

#define UTF8_C1_LEAD 0xc2

/* How many bytes at @text are one control character. Terminals also obey C1 controls in UTF-8. */
static size_t control_len(const uint8_t *text, size_t left, bool keep_layout)
{
	if (likely(*text >= ' ' && *text < 0x7f))
		return 0;
	if (*text == UTF8_C1_LEAD)
		return left > 1 && text[1] >= 0x80 && text[1] < 0xa0 ? 2 : 0;
	return *text <= 0x7f && !(keep_layout && (*text == '\n' || *text == '\t'));
}

static void escape_from(struct buf *buf, size_t start, bool keep_layout)
{
	auto_buf struct buf raw = { 0 };

	buf_add(&raw, buf->data + start, buf->len - start);
	buf->len = start;
	buf->failed |= raw.failed;
	for (size_t at = 0, pending = 0; at < raw.len; at++) {
		const uint8_t *byte = (uint8_t *)raw.data + at;

		if (!pending)
			pending = control_len(byte, raw.len - at, keep_layout);
		if (!pending) {
			buf_add(buf, byte, 1);
			continue;
		}
		pending--;
		if (*byte == '\n' || *byte == '\t')
			buf_add_str(buf, *byte == '\n' ? "\\n" : "\\t");
		else
			buf_printf(buf, "\\x%02x", *byte);
	}
}

static inline void escape(struct buf *buf, size_t start, bool keep_layout)
{
	for (size_t at = start; at < buf->len; at++) {
		if (unlikely(control_len((uint8_t *)buf->data + at, buf->len - at, keep_layout))) {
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
