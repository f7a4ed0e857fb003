// SPDX-License-Identifier: LGPL-2.1-or-later
#include "sink/json_string.h"

#include "base/escape.h"

typedef int8_t byte_vector __attribute__((vector_size(16)));

static bool is_plain(uint8_t byte)
{
	return byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\';
}

static size_t plain_prefix(const char *text, size_t len)
{
	size_t at = 0;

	for (; at + sizeof(byte_vector) <= len; at += sizeof(byte_vector)) {
		byte_vector bytes;
		uint64_t halves[2];

		memcpy(&bytes, text + at, sizeof(bytes));
		bytes = (bytes < ' ') | (bytes == 0x7f) | (bytes == '"') | (bytes == '\\');
		memcpy(halves, &bytes, sizeof(bytes));
		if (halves[0] | halves[1])
			break;
	}
	while (at < len && is_plain(text[at]))
		at++;
	return at;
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

void json_escape(struct buf *buf, size_t start)
{
	auto_buf struct buf raw = { 0 };

	if (unlikely(buf->len == start))
		return;
	start += plain_prefix(buf->data + start, buf->len - start);
	if (likely(start == buf->len))
		return;
	buf_add(&raw, buf->data + start, buf->len - start);
	buf->len = start;
	buf->failed |= raw.failed;
	for (size_t at = 0, plain; at < raw.len; at += plain) {
		at += add_special(buf, (uint8_t *)raw.data + at, raw.len - at);
		plain = plain_prefix(raw.data + at, raw.len - at);
		buf_add(buf, raw.data + at, plain);
	}
}
