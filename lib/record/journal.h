/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A recording's file of lines that record_max= does not count. It is appended to, and kept small by
 * starting afresh. All zeroes has written nothing.
 */
#pragma once

#include "base/buf.h"

struct journal {
	uint64_t size;
	uint64_t first_size; /* that of the text with which the file starts */
};

/* Whether it is empty, or has both doubled and passed @max_size, unless that is 0. */
static inline bool journal_is_due_afresh(const struct journal *journal, uint64_t max_size)
{
	return !journal->size ||
	       (max_size && journal->size > MAX(max_size, 2 * journal->first_size));
}

/* Appends @text to the file @name, or with @is_afresh, puts it in the place of all that has. */
int journal_write(struct journal *journal, int dir, const char *name, const struct buf *text,
		  bool is_afresh);
