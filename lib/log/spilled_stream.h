/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A stream of blocks that are kept as images in a spill. One thread fills it before any reads it.
 */
#pragma once

#include "log/spill.h"

struct spilled_stream;

/* It takes a reference to @spill. NULL if out of memory. */
struct spilled_stream *spilled_stream_create(struct spill *spill, uint32_t stream_id);
struct cpu_stream *spilled_stream_base(struct spilled_stream *spilled);

/* @last is the position of the last entry of @image. Of its events, @count are wanted. */
int spilled_stream_add(struct spilled_stream *spilled, const struct buf *image,
		       struct position last, uint32_t count, struct error *error);

/* Drops the oldest blocks, for as long as the rest have @count events that are wanted. */
void spilled_stream_keep_last(struct spilled_stream *spilled, uint64_t count);
