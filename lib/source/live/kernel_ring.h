/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A ring of the running kernel, through per_cpu/cpuN in tracefs. */
#pragma once

#include "source/live/clears.h"
#include "source/live/ring.h"
#include "source/live/settings.h"

/* It borrows @clears, and its instance's @tracker. NULL if out of memory. */
struct ring *kernel_ring_create(struct settings_tracker *tracker, uint32_t cpu,
				struct clears *clears);

/* Whether this kernel maps rings at all. It maps none to find out. */
bool kernel_ring_is_mappable(int dir, uint32_t cpu);
