/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A stream whose blocks are loaded from a file when asked for, so that its size costs no memory. */
#pragma once

#include "block/builder.h"
#include "source/source.h"

/* A saved CPU's data is cut into chunks; each becomes one block. */
struct chunk_ops {
	/* Builds chunk @number. @scratch is the stream's, for reading into. */
	int (*load)(void *context, uint64_t number, struct buf *scratch, struct builder *builder,
		    struct block **ret);
	/* Optional, if quicker than loading: where the chunk starts. */
	struct position (*start)(void *context, uint64_t number);
	/* The stream is done with its context. */
	void (*release)(void *context);
};

/* Has chunks [0, @count). Returns NULL, and releases @context, if out of memory. */
struct cpu_stream *saved_stream_create(struct source *source, uint32_t cpu, uint64_t count,
				       const struct chunk_ops *ops, void *context);
