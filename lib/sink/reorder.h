/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Rendering the events of many CPUs in merged order misses the cache and mispredicts at each one.
 * It is quicker to render them CPU by CPU, and then to copy the lines into order.
 */
#pragma once

#include "query/range.h"
#include "sink/format.h"

/* Scratch space for one thread. All zeroes is ready for use. */
struct reorderer {
	struct buf text;
	ARRAY(size_t) starts;
};

void reorderer_deinit(struct reorderer *reorderer);

/* As @render, which calls note_line_start(), for the batch's items in the order of @keys. */
void render_reordered(struct reorderer *reorderer, render_fn *render, struct render_job job,
		      const struct merge_key *keys, struct buf *out);
