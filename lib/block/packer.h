/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The reverse of the builder: puts events and gaps back into sub-buffers. */
#pragma once

#include "block/batch.h"

struct packing {
	const struct subbuf_layout *layout;

	/* For a file: fill each sub-buffer, and add notes. Otherwise a slice stays as it was. */
	bool is_for_file;
	/* Optional: the id to write for a type, by its index; 0 keeps its own. */
	const uint16_t *ids;
	size_t id_count;
	/* Optional: gets the struct position of each sub-buffer's last item. */
	struct positions *positions;
};

/*
 * Appends whole sub-buffers that hold @batch, which is one CPU's, oldest first. Gaps flag the next
 * sub-buffer, which is empty if no event follows.
 */
void pack_subbufs(const struct packing *packing, const struct batch *batch, struct buf *out);
