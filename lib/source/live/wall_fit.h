/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Works out the steps of a wall clock from comparisons of the two clocks. Nothing tells when a slew
 * begins or ends, but the line before it and the line after it cross at that moment. It makes no
 * system call.
 */
#pragma once

#include "block/wall.h"

#define WALL_TOLERANCE (200 * USEC)

struct wall_fit {
	struct wall_step steps[2];
	size_t count;
	uint64_t doubt; /* about how far they may be off, if the clock changed its speed twice */
};

/* How far the time of day by @step is ahead of that by @other, at @time. */
int64_t wall_step_lead(const struct wall_step *step, const struct wall_step *other, uint64_t time);

/* The steps that lead from @old, which held at @checked, to @present, which is later. */
struct wall_fit wall_fit(struct wall_step old, uint64_t checked, struct wall_step present);
