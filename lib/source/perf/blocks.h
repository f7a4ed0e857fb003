// SPDX-License-Identifier: LGPL-2.1-or-later
/* Makes blocks of sorted samples, as if ftrace had recorded them. */
#pragma once

#include "source/perf/contents.h"

/* Immutable. */
struct perf_blocks {
	const struct perf_contents *contents;
	struct task_store *listed; /* its saved_cmdlines, by the kernel's pids */
	struct trace_clock clock;
	struct subbuf_layout layout;
};

/* The size of sub-buffer that holds any of its records. */
uint32_t perf_blocks_subbuf_size(const struct perf_contents *contents);

/* With @is_for_switches, the block has the switch records too, and each wake-up once. */
int perf_blocks_load(const struct perf_blocks *blocks, uint32_t cpu, uint64_t number,
		     bool is_for_switches, struct loader *loader, struct block **ret);
