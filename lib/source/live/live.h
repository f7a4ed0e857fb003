/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The running kernel as a source. Opening it touches no buffer. */
#pragma once

#include "source/source.h"

struct ring;

/* NULL if out of memory. */
typedef struct ring *ring_creator(uint32_t cpu);

struct live_options {
	const char *instance; /* the one to make the root; NULL for the top level */
	uint64_t keep;	      /* 0 for the default */
	uint64_t frozen_max;  /* the same */
	bool never_maps;
	ring_creator *create_ring; /* NULL for the kernel's own */
};

/* @tracefs is a mount point, or NULL to look for one. Starts a thread. */
int live_open(const char *tracefs, const struct live_options *options, struct error_log *log,
	      struct source **ret, struct error *error);
