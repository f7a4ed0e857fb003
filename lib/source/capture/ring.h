/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A capture's per_cpu/cpuN/trace_pipe_raw files. All opens share one descriptor for each. If there
 * are more CPUs than descriptors to spare, the files of the rest are opened for each read.
 */
#pragma once

#include "source/saved/pages.h"

struct capture_rings {
	int dir; /* borrowed */
	const struct saved_pages *pages;
	atomic_int spare_fds;
};

void capture_rings_init(struct capture_rings *rings, int dir, const struct saved_pages *pages);

/* Returns a descriptor, as file_open_beneath() does. */
int capture_ring_open(int dir, uint32_t cpu);

/* The stamp of @cpu's file as it is now, or 0 if there is none. */
uint64_t capture_ring_stamp(int dir, uint32_t cpu);

/* A map_request.create, whose context is a struct capture_rings. */
int capture_ring_map(struct saved_cpu *cpu, const struct map_request *request,
		     struct page_map **ret);
