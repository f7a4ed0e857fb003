/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What a table's figures leave out. All zeroes is nothing. */
#pragma once

#include "block/block.h"

struct omissions {
	uint64_t lost; /* events; there may be more, if a loss is of unknown size */
	bool has_unknown_loss;
	bool lacks_kernel; /* it is of samples, and the time in the kernel was not sampled */

	/* Spans. */
	uint64_t unpaired;
	uint64_t open;
	uint64_t longest_open; /* so far */
};

static inline void omissions_add_lost(struct omissions *omissions, uint64_t lost)
{
	if (lost == LOST_UNKNOWN || __builtin_add_overflow(omissions->lost, lost, &omissions->lost))
		omissions->has_unknown_loss = true;
}

static inline bool omissions_have_lost(const struct omissions *omissions)
{
	return omissions->lost || omissions->has_unknown_loss;
}

static inline bool omissions_are_none(const struct omissions *omissions)
{
	return !omissions_have_lost(omissions) && !omissions->unpaired && !omissions->open &&
	       !omissions->lacks_kernel;
}
