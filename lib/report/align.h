/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Lining text up, as a terminal shows it. */
#pragma once

#include "base/buf.h"

#define ALIGN_MAX_COLUMNS 64

/* How many cells one character takes, given its @len bytes from next_character(). */
unsigned int character_width(const uint8_t *text, size_t len);

/*
 * Rewrites the lines of tab-separated cells that @buf has from @start on, as columns. @right has a
 * bit for each column that goes to the right. A very wide cell pushes the rest of its line along.
 */
void align_columns(struct buf *buf, size_t start, uint64_t right);
