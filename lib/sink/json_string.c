// SPDX-License-Identifier: LGPL-2.1-or-later
#include "sink/json_string.h"

#include "base/digits.h"
#include "base/escape.h"

/* How many of the first @len bytes need no escaping. It reads up to a vector past them. */
static inline size_t plain_prefix(const char *text, size_t len)
{
	for (size_t at = 0; at < len; at += VECTOR_SIZE) {
		byte_vector bytes = load_vector(text + at);
		byte_vector is_special =
			(bytes < ' ') | (bytes == 0x7f) | (bytes == '"') | (bytes == '\\');
		unsigned int run = first_match(&is_special);

		if (run < VECTOR_SIZE)
			return MIN(at + run, len);
	}
	return len;
}

/* Returns how many bytes it took. */
static size_t add_special(struct buf *out, const uint8_t *text, size_t left)
{
	bool is_valid;
	size_t len;

	if (*text == '"' || *text == '\\' || *text == '\n' || *text == '\t') {
		buf_add_char(out, '\\');
		buf_add_char(out, (char)(*text == '\n' ? 'n' : *text == '\t' ? 't' : *text));
		return 1;
	}
	if (*text < 0x80) {
		buf_printf(out, "\\u%04x", *text);
		return 1;
	}
	len = utf8_sequence(text, left, &is_valid);
	if (!is_valid)
		buf_add_str(out, "\xef\xbf\xbd");
	else if (is_unicode_control(utf8_code_point(text, len)))
		buf_printf(out, "\\u%04x", utf8_code_point(text, len));
	else
		buf_add(out, text, len);
	return len;
}

static void escape_from(struct buf *buf, size_t start)
{
	auto_buf struct buf raw = { 0 };

	if (!buf_reserve(&raw, buf->len - start + VECTOR_SIZE)) {
		buf->failed = true;
		return;
	}
	buf_add(&raw, buf->data + start, buf->len - start);
	buf->len = start;
	for (size_t at = 0, plain; at < raw.len; at += plain) {
		at += add_special(buf, (uint8_t *)raw.data + at, raw.len - at);
		plain = plain_prefix(raw.data + at, raw.len - at);
		buf_add(buf, raw.data + at, plain);
	}
}

void json_escape(struct buf *buf, size_t start)
{
	if (unlikely(!buf_reserve(buf, VECTOR_SIZE)))
		return;
	start += plain_prefix(buf->data + start, buf->len - start);
	if (unlikely(start < buf->len))
		escape_from(buf, start);
}

void json_add_string(struct buf *out, const void *text, size_t size)
{
	char *to = buf_reserve(out, size + DIGITS_ROOM + strlen("\"\""));
	size_t len = plain_prefix(text, size);

	if (unlikely(!to))
		return;
	to = put_padded(put_literal(to, "\""), text, len);
	if (likely(len == size || !((const char *)text)[len])) {
		out->len = put_literal(to, "\"") - out->data;
		return;
	}
	out->len = (char *)mempcpy(to - len, text, strnlen(text, size)) - out->data;
	escape_from(out, to - out->data);
	buf_add_char(out, '"');
}
