/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Keeps data from forging a line or a terminal sequence. */
#pragma once

#include "base/buf.h"

/* Rewrites the control bytes in @buf, from @start on, as \n, \t and \x1b. */
void escape_controls(struct buf *buf, size_t start);

/* The same, but newlines and tabs stay: for text that lays out its own lines. */
void escape_terminal_controls(struct buf *buf, size_t start);

/* Returns the length of the sequence at @text, which is not ASCII, or of as much as is valid. */
size_t utf8_sequence(const uint8_t *text, size_t left, bool *is_valid);
