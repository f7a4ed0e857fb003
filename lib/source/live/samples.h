/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Puts samples beside the rings of a live instance. Only the control thread may start them. */
#pragma once

#include "source/sampling/samples.h"
#include "source/sampling/whole_stacks.h"

/*
 * From now on, a reader that opens @instance gets a stream of samples for each CPU, and finds the
 * type of those of @counter.
 */
int live_expect_samples(struct instance *instance, const struct generic_counter *counter,
			struct error *error);

/* After live_expect_samples(). They are timed by the clock that the instance has now. */
int live_start_sampling(struct instance *instance, const struct samples_request *request,
			struct error *error);
/* It need not have started. */
void live_stop_sampling(struct instance *instance);

/* From now on, the user stacks in the rings of @instance are replaced by whole or truncated ones.
 */
int live_expect_whole_stacks(struct instance *instance, struct error *error);

/* As for samples, after live_expect_whole_stacks(). */
int live_start_whole_stacks(struct instance *instance, const struct whole_stacks_request *request,
			    struct error *error);
void live_stop_whole_stacks(struct instance *instance);
