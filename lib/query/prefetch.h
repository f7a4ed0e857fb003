/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Loading a saved block costs more than cutting it, and need not be serial. A prefetcher stands
 * between some streams and their cursors, and lists the blocks that follow those that are asked
 * for, so that other threads can load them meanwhile. Any thread may call anything here.
 */
#pragma once

#include "block/cpu_stream.h"

/* More would leave the cache before they were used. */
#define PREFETCH_MAX_BLOCKS 64

struct prefetcher;

/* For up to that many streams that end, which must outlive it. NULL if out of memory. */
struct prefetcher *prefetcher_create(struct cpu_stream *const *streams, size_t count,
				     bool is_backward, size_t threads);
void prefetcher_destroy(struct prefetcher *prefetcher);

/* What to read in place of stream @index. It lasts as long as the prefetcher. */
struct cpu_stream *prefetcher_stream(struct prefetcher *prefetcher, size_t index);

/* Loads what is listed. A block that cannot be loaded is left for whoever asks for it. */
void prefetcher_load(struct prefetcher *prefetcher);

/* The memory of the blocks that it holds. */
size_t prefetcher_footprint(struct prefetcher *prefetcher);
