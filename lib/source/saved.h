/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the sources made of saved sub-buffers have in common: captures and trace.dat files. */
#pragma once

#include "block/task_table.h"
#include "source/saved_stream.h"

/* How one CPU's saved sub-buffers become blocks. */
struct saved_pages {
	struct block_origin origin;
	struct subbuf_layout layout;
	const struct task_table *tasks;
	bool has_notes;

	/* Optional: corrects a time as the file says to. */
	uint64_t (*adjust)(const void *context, uint64_t time);
	const void *adjust_context;
};

/* Builds chunk @number from @bytes. @damage, unless NULL, says why something after them is lost. */
int saved_pages_build(const struct saved_pages *pages, uint64_t number, struct bytes bytes,
		      const char *damage, struct builder *builder, struct block **ret);

/* A stretch of a file, which may end sooner than it says. */
struct extent {
	int fd;
	uint64_t offset;
	uint64_t size;
	bool owns_fd;
};

/* A stream of plain sub-buffers, one of @cpu_count that will be merged. NULL if out of memory. */
struct cpu_stream *saved_pages_stream(struct source *source, const struct saved_pages *pages,
				      struct extent extent, size_t cpu_count);

/* source_ops.status for any saved source: it reads the streams through. */
int saved_status(struct instance *instance, const struct cpu_set *cpus, struct instance_status *ret,
		 struct error *error);
