/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Gives running time its stacks. A run is divided at its samples, and each part is carried by the
 * task's next sample. What is left of a run waits for a sample in a later one, so spans leave here
 * out of order. Whatever becomes of a part, it is given exactly once.
 *
 * The carrier only reads the state machine, so no sample can change a state.
 */
#pragma once

#include "stage/span/matcher.h"
#include "stage/states/machine.h"

/* Past this many parts that wait, those of the task that has waited longest are not sampled. */
#define CARRIER_MAX_WAITING 131072

struct carrier;

/* NULL if that fails. Here and below, a failure is left in @matcher. */
struct carrier *carrier_create(struct matcher *matcher, struct machine *machine);
/* Accepts NULL. */
void carrier_destroy(struct carrier *carrier);

/* Takes anything for which item_is_of_samples() holds. */
void carrier_see(struct carrier *carrier, struct item item);

/* Takes the span of a run. @losses are those of the visibility that the machine has been told of.
 */
void carrier_divide(struct carrier *carrier, const struct span *run, uint64_t losses);

/* For ended=no: gives the span of a run whole, with the stacks of its latest sample. */
void carrier_give_open(struct carrier *carrier, const struct span *run);

/* The machine has given a run on @cpu, whether or not that made a span. */
void carrier_end_run(struct carrier *carrier, uint32_t cpu, uint64_t start, uint64_t end);

/* No sample of the task is to come. */
void carrier_end_task(struct carrier *carrier, int32_t pid);

/* The machine has given every task's time up to @time. */
void carrier_reach_edge(struct carrier *carrier, uint64_t time);

/* No event earlier than @time is to come. Returns the same of the spans. */
uint64_t carrier_end_batch(struct carrier *carrier, uint64_t time);
