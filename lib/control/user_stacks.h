/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Whole user stacks for a trace's events. Whatever keeps perf from giving them is only logged,
 * since the trace is of use without. @reading is its instance, as the source has it.
 */
#pragma once

#include "control/trace.h"

/* Gives @reading the type that the stacks of @setup will need, if it has any. */
int user_stacks_prepare(const struct setup *setup, struct instance *reading, struct error *error);

/*
 * Call it once the probes of @setup exist, and before its events are enabled. @clock is the one
 * that the trace will have. @reading is NULL until the trace has begun.
 */
int user_stacks_choose(struct trace *trace, const struct setup *setup, const char *clock,
		       struct instance *reading, struct error *error);

/* Samples the chosen events, unless it does already. They are enabled, and the readers are found.
 */
int user_stacks_start(struct trace *trace, const struct setup *setup, struct instance *reading,
		      struct error *error);
void user_stacks_stop(struct trace *trace, struct instance *reading);
