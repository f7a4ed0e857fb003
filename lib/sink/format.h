/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Turning a batch into bytes. A stateless sink must give the same for it every time. */
#pragma once

#include "block/batch.h"
#include "block/wall.h"
#include "decode/print/printer.h"

struct render_job {
	const struct batch *batch;
	const struct subbuf_layout *layout;
	struct printer *printer; /* this thread's, already using the batch's symtab */
	void *state;		 /* the sink's own */
	void *digest;		 /* what an ordered sink's digest() made of the batch */
	bool is_measuring;	 /* the first pass over a file that ends */
	uint64_t *unwritten;	 /* in that pass, bytes may be counted here instead of written */
	struct positions *positions; /* the raw sink adds that of each sub-buffer's last item */
	bool is_last;		     /* for an ordered sink: nothing follows this batch */
	size_t *line_starts;	     /* if not NULL, where each item's bytes start */
	unsigned int stacks;	     /* those that stack= names, as a mask of enum stack_kind */
	struct wall_clock *wall;     /* NULL but under time=wall */

	/* Where an ordered sink reports a failure other than a want of memory. */
	int *err;
	struct error *error;
};

/* A sink that is made of lines calls this before it writes each. */
static inline void note_line_start(const struct render_job *job, const struct item *item,
				   const struct buf *out)
{
	if (job->line_starts)
		job->line_starts[item - job->batch->items] = out->len;
}

/* Appends the batch to @out; running out of memory is reported through out->failed. */
typedef void render_fn(const struct render_job *job, struct buf *out);

render_fn render_text;
render_fn render_json;
