/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A way to write events. Each batch is rendered on its own, by any thread, and must come out the
 * same every time: that is what lets one file use several cores and be read at any offset.
 */
#pragma once

#include "block/batch.h"
#include "decode/printer.h"

struct render_job {
	const struct batch *batch;
	const struct subbuf_layout *layout;
	struct printer *printer; /* this thread's, already using the batch's symtab */
	void *state;		 /* the format's own, shared between threads */
	bool is_measuring;	 /* the first pass over a file that ends */
	uint64_t *unwritten;	 /* in that pass, bytes may be counted here instead of written */
	struct buf *positions;	 /* render_raw() adds that of each sub-buffer's last item */
};

/* Appends the batch to @out; running out of memory is reported through out->failed. */
typedef void render_fn(const struct render_job *job, struct buf *out);

render_fn render_text; /* the kernel's trace_pipe lines */
render_fn render_json; /* JSON Lines */
render_fn render_raw;  /* sub-buffers, as from trace_pipe_raw */
