// SPDX-License-Identifier: LGPL-2.1-or-later
#include "base/buf.h"

#include <stdarg.h>
#include <stdio.h>

#define MIN_CAPACITY 128

void buf_deinit(struct buf *buf)
{
	free(buf->data);
	*buf = (struct buf){ 0 };
}

char *buf_grow(struct buf *buf, size_t room)
{
	size_t capacity = MAX(buf->capacity + buf->capacity / 2, MIN_CAPACITY);
	char *data = NULL;

	if (!buf->failed && room < SIZE_MAX / 2 - buf->len) {
		capacity = MAX(capacity, buf->len + room + 1);
		data = realloc(buf->data, capacity);
	}
	if (!data) {
		buf->failed = true;
		return NULL;
	}
	buf->data = data;
	buf->capacity = capacity;
	return data + buf->len;
}

void buf_fill(struct buf *buf, int byte, size_t count)
{
	char *end = buf_reserve(buf, count);

	if (end) {
		memset(end, byte, count);
		buf->len += count;
	}
}

void buf_printf(struct buf *buf, const char *format, ...)
{
	va_list args;
	char *end;
	int len;

	va_start(args, format);
	len = vsnprintf(NULL, 0, format, args);
	va_end(args);

	end = buf_reserve(buf, len < 0 ? SIZE_MAX : (size_t)len + 1);
	if (!end)
		return;
	va_start(args, format);
	buf->len += vsnprintf(end, (size_t)len + 1, format, args);
	va_end(args);
}

char *buf_string(struct buf *buf)
{
	char *end = buf_reserve(buf, 1);

	if (!end || buf->failed)
		return NULL;
	*end = '\0';
	return buf->data;
}
