/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Puts listings of the traced tasks' descriptors in an instance's store. Whoever lacks some only
 * asks, and a reader does the reading, for at most a tenth of its time. Thread-safe.
 */
#pragma once

#include "source/live/program_lookup.h"
#include "task/descriptors.h"

/* All zeroes, but for the locks, has nothing to do. */
struct descriptor_lookup {
	pthread_mutex_t asked_lock;
	struct sought_list {
		ARRAY_OF(struct sought_descriptor);
	} asked;

	pthread_mutex_t lock; /* it is held while /proc is read */
	uint64_t rests_until; /* by the monotonic clock */
};

void descriptor_lookup_init(struct descriptor_lookup *lookup);
void descriptor_lookup_deinit(struct descriptor_lookup *lookup);

/* It never blocks. @number may be EVERY_DESCRIPTOR, which takes in the other threads of the
 * process. */
void descriptor_lookup_ask(struct descriptor_lookup *lookup, int32_t pid, int32_t number);

/* Reads what has been asked for, unless it is resting. It drains nothing. */
void descriptor_lookup_run(struct descriptor_lookup *lookup, struct instance *instance,
			   const struct program_clock *clock);

/*
 * Says that nothing from before the present holds, and reads those of the processes of @threads, or
 * if there are none, of all.
 */
void descriptor_lookup_seed(struct descriptor_lookup *lookup, struct instance *instance,
			    const struct program_clock *clock, const struct pid_list *threads);
