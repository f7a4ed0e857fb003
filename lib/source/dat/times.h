// SPDX-License-Identifier: LGPL-2.1-or-later
/* What a trace.dat says must be done to its times. Immutable once it is read. */
#pragma once

#include "base/array.h"
#include "source/saved/input.h"

/* A guest's clock, as measured against its host's. */
struct time_shift {
	uint32_t cpu;
	uint64_t time;
	uint64_t offset;
	uint64_t scaling;
	uint64_t fraction_bits; /* of the scaling */
};

/* All zeroes changes nothing. */
struct dat_times {
	ARRAY(struct time_shift) shifts; /* by CPU, and then by time */
	bool interpolates;
	uint32_t tsc_multiplier; /* if not 0, times are cycles, to be scaled */
	uint32_t tsc_shift;
	uint64_t offset;
	bool is_wall; /* the result counts from 1970 */
};

void dat_times_deinit(struct dat_times *times);

/* The options TIME_SHIFT and TSC2NSEC. */
void dat_times_read_shifts(struct dat_times *times, struct input *option);
void dat_times_read_scale(struct dat_times *times, struct input *option);

static inline bool dat_times_change(const struct dat_times *times)
{
	return times->shifts.count || times->tsc_multiplier || times->offset;
}

/* @context is a struct dat_times. */
uint64_t dat_times_adjust(const void *context, uint32_t cpu, uint64_t time);
