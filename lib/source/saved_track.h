/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A track whose blocks are loaded from a file when asked for, so that its size costs no memory. */
#pragma once

#include "block/builder.h"
#include "source/source.h"

/* A saved CPU's data is cut into chunks; each becomes one block. */
struct chunk_ops {
	/* Adds chunk @number to @builder. @scratch is the track's, for reading into. */
	int (*load)(void *context, uint64_t number, struct buf *scratch, struct builder *builder);
	/* A time that no entry of an earlier chunk is later than; false if it cannot be read. */
	bool (*start_time)(void *context, uint64_t number, struct buf *scratch, uint64_t *ret);
	struct builder_hooks hooks;
	/* Optional: the track is done with its context. */
	void (*release)(void *context);
};

/* Has chunks [@first, @end). Returns NULL, and releases @context, if out of memory. */
struct track *saved_track_create(struct source *source, const struct block_origin *origin,
				 uint64_t first, uint64_t end, const struct chunk_ops *ops,
				 void *context);

/* How many bytes of sub-buffers make a chunk: fewer when a merge holds many CPUs' at once. */
size_t saved_chunk_size(size_t cpu_count, uint32_t subbuf_size);
