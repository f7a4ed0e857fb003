/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The samples of the runs that are under way. A run is known only once it has ended, and may go on
 * for hours. So at the limit, the CPU that holds the most keeps every other sample, of those that
 * it has and of those to come.
 */
#pragma once

#include "stage/span/kept_stacks.h"

#define HELD_SAMPLES_MAX_SIZE (16 * MIB)

struct held_sample {
	uint64_t time;
	uint64_t since; /* it carries no earlier time */
	int32_t pid;
	bool was_expected; /* its task was known to be on the CPU */
	struct kept_stacks *stacks;
};

struct cpu_samples {
	ARRAY_OF(struct held_sample); /* by time */
	size_t size;
	unsigned int halvings;
	uint64_t offered;
};

struct held_samples {
	struct cpu_samples *cpus;
	uint32_t cpu_count;
	size_t size;
};

/* Even if it fails, deinit it. */
int held_samples_init(struct held_samples *held, uint32_t cpu_count);
void held_samples_deinit(struct held_samples *held);

/* @sample gets a copy of @stacks. */
int held_samples_add(struct held_samples *held, uint32_t cpu, struct held_sample sample,
		     const struct record stacks[2]);

/* How many of the CPU's samples are of @time or earlier. */
size_t held_samples_count(const struct held_samples *held, uint32_t cpu, uint64_t time);

/* Frees the CPU's samples from index @first up to @end. */
void held_samples_drop(struct held_samples *held, uint32_t cpu, size_t first, size_t end);
