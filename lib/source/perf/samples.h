// SPDX-License-Identifier: LGPL-2.1-or-later
/* Makes events and their stacks of the samples that replay.h goes through. */
#pragma once

#include "source/perf/stacks.h"
#include "source/perf/types.h"

/* The caller sets the first five, and the rest start zeroed. */
struct perf_samples {
	struct perf_contents *contents;
	const struct perf_types *types;
	int fd; /* the perf.data */
	struct sorter *out;
	struct perf_stacks stacks;

	struct hash_map readings;
	struct hash_map waiting;
	size_t waiting_size;
	struct buf event;
	uint8_t body[UINT16_MAX];
};

void perf_samples_deinit(struct perf_samples *samples);

/* @sorted is a SORTED_RECORD or a SORTED_PLACE. */
int perf_samples_take(struct perf_samples *samples, uint32_t cpu,
		      const struct sorted_sample *sorted);
/* @body is of a PERF_DEFERRED_RECORD. The samples that wait for it become events only then. */
int perf_samples_take_chain(struct perf_samples *samples, int32_t pid, struct bytes body);
/* Those that still wait do without. */
int perf_samples_finish(struct perf_samples *samples);
