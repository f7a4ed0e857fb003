/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A growing byte buffer. A failed allocation is remembered in @failed and drops what was to be
 * added, so a writer checks once, at the end. All zeroes is an empty buffer.
 */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "base/util.h"

struct buf {
	char *data;
	size_t len;
	size_t capacity;
	bool failed;
};

void buf_deinit(struct buf *buf);
#define auto_buf __attribute__((cleanup(buf_deinit)))

char *buf_grow(struct buf *buf, size_t room);

/* Makes @room bytes writable at the end and returns them, or NULL. The caller advances @len. */
static inline char *buf_reserve(struct buf *buf, size_t room)
{
	if (likely(buf->capacity - buf->len > room))
		return buf->data + buf->len;
	return buf_grow(buf, room);
}

static inline void buf_add(struct buf *buf, const void *bytes, size_t len)
{
	char *end = buf_reserve(buf, len);

	if (likely(end && len)) {
		memcpy(end, bytes, len);
		buf->len += len;
	}
}

static inline void buf_add_char(struct buf *buf, char c)
{
	buf_add(buf, &c, 1);
}

static inline void buf_add_str(struct buf *buf, const char *string)
{
	buf_add(buf, string, strlen(string));
}

void buf_fill(struct buf *buf, int byte, size_t count);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);

/* The content with a NUL after it, which @len does not count; NULL if the buffer has failed. */
char *buf_string(struct buf *buf);

/* Empties the buffer and forgets a failure, keeping the memory. */
static inline void buf_clear(struct buf *buf)
{
	buf->len = 0;
	buf->failed = false;
}
