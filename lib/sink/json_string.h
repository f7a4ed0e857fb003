/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "base/buf.h"

/*
 * Rewrites what @buf has from @start on as the inside of a JSON string. Invalid UTF-8 becomes
 * U+FFFD, and every control character is escaped.
 */
void json_escape(struct buf *buf, size_t start);

/* Appends @text, up to any NUL, escaped and quoted. It reads up to 32 bytes past @size. */
void json_add_string(struct buf *out, const void *text, size_t size);
