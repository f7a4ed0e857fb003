/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * One block's worth of a ring, consumed between two samples of its counters. The sub-buffers go
 * straight into the pages that the block will keep, and one walk counts and indexes them. Only if
 * the ledger then finds a gap among them are they walked again. Its owner has the ring and the
 * ledger to itself during each call.
 */
#pragma once

#include "source/live/splice.h"

struct drain {
	struct ring *ring;
	struct ledger *ledger;
	struct builder *builder;
	bool is_clock_coarse;
	struct pages *pages; /* a sub-buffer for each take */

	struct ring_stats latest; /* the last sample, adjusted for what we have consumed since */
	int64_t expected;	  /* how many more events it is worth asking for */
	bool is_sampled;	  /* nothing has been consumed since that sample */
	bool has_met_loss;	  /* in what the last call gave */
	bool is_indexed;	  /* the builder has every take, and nothing else */

	/* For the owner, after drain_run(). */
	size_t size;	      /* of the records */
	bool has_met_padding; /* the rest of a sub-buffer had no event, so more may follow */
	bool has_met_damage;
	bool has_met_reset;

	size_t count;
	size_t capacity;
	struct take takes[];
};

/*
 * For about @block_size bytes of @ring, which @ledger has just observed. It borrows @builder, which
 * has an empty block. NULL if out of memory.
 */
struct drain *drain_create(struct ring *ring, struct ledger *ledger, struct builder *builder,
			   struct trace_clock clock, size_t block_size);
void drain_destroy(struct drain *drain);

/* Consumes, and tells the ledger. Even after a failure, what it took is to be spliced. */
int drain_run(struct drain *drain);

/* Makes blocks of what follows @splicer's account. After a failure, it can be called again. */
int drain_splice(struct drain *drain, struct splicer *splicer);
