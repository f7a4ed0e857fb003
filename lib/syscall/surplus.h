/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A probe cannot stop where a list or an address ends, so a reading has a surplus of other memory.
 * What follows argv is often the environment, whose secrets must not reach an export.
 */
#pragma once

#include "block/block.h"

/* One CPU's place in a list whose parts may lie in two blocks. All zeroes is outside any. */
struct argv_cursor {
	uint64_t next_part;
};

/* @type may be NULL. */
bool has_surplus(const struct event_type *type);

/* Zeroes the surplus in the readings of @block, whose records nobody else has yet. */
void surplus_erase(struct block *block, struct argv_cursor *cursor);
