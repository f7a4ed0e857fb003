/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Turns a range into a batch: filters each CPU's part, and then puts what is left in order. */
#pragma once

#include "query/event_filter.h"
#include "query/range.h"

/* Scratch space for one thread. All zeroes is ready for use. */
struct merger {
	ARRAY(struct merge_key) keys, spare_keys;
	ARRAY(struct item) items;
	const struct merge_key *order; /* see ORDER_BY_KEYS */
};

void merger_deinit(struct merger *merger);

enum merge_order {
	ORDER_BY_TIME, /* and ties to the lower CPU; going backward, the reverse */
	ORDER_BY_CPU,  /* for a sink that needs no order */
	/* By time, or else by CPU, with their indexes by time in the merger's @order. */
	ORDER_BY_KEYS,
};

/*
 * Replaces @batch with what @filter, which may be NULL, keeps of @range. The batch takes over the
 * range's references. If it fails, @range is as it was.
 */
int merge_range(struct merger *merger, struct range *range, struct event_filter *filter,
		enum merge_order order, struct batch *batch);
