/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Keeps data from forging a line or a terminal sequence. */
#pragma once

#include "base/buf.h"

/* Rewrites the control bytes in @buf, from @start on, as \n, \t and \x1b. */
void escape_controls(struct buf *buf, size_t start);

/* The same, but newlines and tabs stay: for text that lays out its own lines. */
void escape_terminal_controls(struct buf *buf, size_t start);
