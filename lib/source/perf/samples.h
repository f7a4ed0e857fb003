// SPDX-License-Identifier: LGPL-2.1-or-later
/* Makes events and their stacks of the samples that replay.h goes through. */
#pragma once

#include "source/perf/stacks.h"
#include "source/perf/types.h"

/* The caller sets the first six, and the rest start zeroed. */
struct perf_samples {
	const struct perf_contents *contents;
	struct perf_events events; /* borrowed from those */
	const struct perf_types *types;
	int fd; /* the perf.data */
	struct sorter *out;
	struct perf_stacks stacks;

	struct buf *held; /* if not NULL, a list that takes the place of @out */
	struct hash_map readings;
	struct hash_map waiting;
	size_t waiting_size;
	struct buf event;
	uint8_t body[UINT16_MAX];
};

void perf_samples_deinit(struct perf_samples *samples);

/* One that needs no replay is passed on as it is. */
int perf_samples_take(struct perf_samples *samples, uint32_t cpu,
		      const struct sorted_sample *sorted);
/* @body is of a PERF_DEFERRED_RECORD. The samples that wait for it become events only then. */
int perf_samples_take_chain(struct perf_samples *samples, int32_t pid, struct bytes body);
/* Those that still wait do without. */
int perf_samples_finish(struct perf_samples *samples);
