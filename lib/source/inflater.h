/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Scratch space for one thread to decompress zstd data. All zeroes is a new one. */
#pragma once

#include "base/buf.h"

struct inflater {
	struct buf packed; /* the caller puts the data here */
	struct ZSTD_DCtx_s *context;
};

void inflater_deinit(struct inflater *inflater);

/* The bytes of memory that it holds. */
size_t inflater_footprint(const struct inflater *inflater);

/* Appends what the data holds, and returns whether that is @size bytes. A shortage fails @out. */
bool inflater_run(struct inflater *inflater, size_t size, struct buf *out);
