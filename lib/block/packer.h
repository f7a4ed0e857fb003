/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The reverse of the builder: puts events and gaps back into sub-buffers. */
#pragma once

#include "block/batch.h"

/* Told of each sub-buffer as it is written, and of the items [first, end) that it stands for. */
typedef void packer_observer(void *context, const struct item *first, const struct item *end);

/*
 * Appends whole sub-buffers that hold @items, which are one CPU's, oldest first. A gap flags the
 * next sub-buffer, which is empty if no event follows. With @verbatim, a slice that is there in
 * full stays the sub-buffer that it was; otherwise they are filled, and every count is stored.
 * @observe may be NULL.
 */
void pack_subbufs(const struct subbuf_layout *layout, const struct item *items, size_t count,
		  bool verbatim, packer_observer *observe, void *context, struct buf *out);
