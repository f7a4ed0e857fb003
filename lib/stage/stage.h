/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A stage turns events into other events, between a reader and a sink. It sees every batch once,
 * in order and on one thread at a time, so it can remember things. What it makes are ordinary
 * blocks, so later stages and the sink need not know of it. Each kind embeds struct stage.
 */
#pragma once

#include "block/batch.h"

struct stage {
	const struct stage_ops *ops;
	struct stage *next; /* or NULL */
	bool has_more; /* it sets this to be called again after @is_last, with an empty batch */
	bool has_ended;
};

struct stage_ops {
	/*
	 * Appends to @out, which already holds the blocks of @in. The stage calls batch_hold() for
	 * any other. With @is_last, nothing follows @in, which may be empty.
	 */
	int (*process)(struct stage *stage, const struct batch *in, bool is_last,
		       struct batch *out);
	void (*destroy)(struct stage *stage);
};

/* Passes @batch through @first and those after it. @spare is scratch space. */
int stages_process(struct stage *first, struct batch *batch, bool is_last, struct batch *spare);
/* Until they have, the caller follows the last batch with empty ones, each with @is_last. */
bool stages_have_ended(const struct stage *first);
void stages_destroy(struct stage *first);
