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

/*
 * Zeroes the surplus in the readings of @block, whose records nobody else has yet. First it
 * restores their empty strings, which say where the surplus begins.
 */
void surplus_erase(struct block *block, struct argv_cursor *cursor);
