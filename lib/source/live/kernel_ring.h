/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A ring of the running kernel, through per_cpu/cpuN in tracefs. */
#pragma once

#include "source/live/clears.h"
#include "source/live/ring.h"

/* It borrows @clears, and @dir, which is the instance's. NULL if out of memory. */
struct ring *kernel_ring_create(int dir, uint32_t cpu, struct clears *clears);

/* Whether this kernel maps rings at all. It maps none to find out. */
bool kernel_ring_is_mappable(int dir, uint32_t cpu);

/* Parses the text of per_cpu/cpuN/stats. */
struct ring_stats kernel_ring_parse_stats(const char *text);
