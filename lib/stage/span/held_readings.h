/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The readings of each task's present system call. One thread uses it at a time. */
#pragma once

#include "base/hash_map.h"
#include "syscall/readings.h"

/* Past this, the oldest are dropped, and their calls' pointees are unknown. */
#define MAX_HELD_READINGS_SIZE (64 * MIB)

/* All zeroes holds none. */
struct held_readings {
	struct hash_map tasks;
	struct task_readings *spare; /* the last to go, for the next to have its memory */
	struct readings none;
	size_t size;
};

void held_readings_deinit(struct held_readings *held);

/* Fails only for want of memory. */
int held_readings_add(struct held_readings *held, int32_t pid, const struct record *record,
		      uint64_t time);
void held_readings_drop(struct held_readings *held, int32_t pid);

/* Never NULL. It lasts until the next of the two above. */
struct readings *held_readings_of(struct held_readings *held, int32_t pid);
