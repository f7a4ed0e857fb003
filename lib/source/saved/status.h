/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The status of a saved trace. Its losses are known only by reading it, which is done once. */
#pragma once

#include "source/saved/stream.h"

/* The losses in a run of chunks, as far as anyone has read it. Any thread may use it. */
struct loss_scan {
	pthread_mutex_t lock; /* held while reading, so that a second reader has nothing to do */
	uint64_t chunk_count;
	struct loss_totals totals;
};

void loss_scan_init(struct loss_scan *scan);

/*
 * Adds to @status the losses of the run that @stream has as @count chunks from @first. It reads
 * only what is new to @scan, which keeps its progress even after a failure.
 */
int loss_scan_add(struct loss_scan *scan, const struct saved_stream *stream, uint64_t first,
		  uint64_t count, struct instance_status *status);

/* source_ops.status for any source of saved streams. */
int saved_status(struct instance *instance, const struct cpu_set *cpus, struct instance_status *ret,
		 struct error *error);
