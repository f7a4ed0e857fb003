// SPDX-License-Identifier: LGPL-2.1-or-later
/* Writes protocol buffers front to back. Running out of memory shows in out->failed. */
#pragma once

#include "base/buf.h"

#define VARINT_MAX_SIZE 10

static inline char *put_varint(char *to, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*to++ = (char)(value | 0x80);
	*to++ = (char)value;
	return to;
}

/* A tag, and then a number or a length. */
static inline void proto_add_pair(struct buf *out, uint32_t tag, uint64_t value)
{
	char *to = buf_reserve(out, 2 * VARINT_MAX_SIZE);

	if (likely(to))
		out->len = put_varint(put_varint(to, tag), value) - out->data;
}

/* A negative one is extended to 64 bits. */
static inline void proto_add_number(struct buf *out, uint32_t field, uint64_t value)
{
	proto_add_pair(out, field << 3, value);
}

static inline void proto_add_bytes(struct buf *out, uint32_t field, const void *bytes, size_t len)
{
	proto_add_pair(out, field << 3 | 2, len);
	buf_add(out, bytes, len);
}

static inline void proto_add_string(struct buf *out, uint32_t field, const char *string)
{
	proto_add_bytes(out, field, string, strlen(string));
}

/* Begins a message, or a string that the caller appends. Give what it returns to proto_end(). */
static inline size_t proto_begin(struct buf *out, uint32_t field)
{
	proto_add_pair(out, field << 3 | 2, 0);
	return out->len;
}

/* One byte was left for the length, so a long message moves up. */
static inline void proto_end(struct buf *out, size_t start)
{
	size_t len = out->len - start, extra = 0;

	for (size_t rest = len >> 7; rest; rest >>= 7)
		extra++;
	if (unlikely(extra)) {
		if (!buf_reserve(out, extra))
			return;
		memmove(out->data + start + extra, out->data + start, len);
		out->len += extra;
	}
	if (likely(!out->failed))
		put_varint(out->data + start - 1, len);
}
