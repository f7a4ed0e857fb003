/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The samples of a trace. @reading is its instance, as the source has it. */
#pragma once

#include "control/trace.h"

/* Refuses, before anything is changed, what the kernel would not sample. */
int sampling_check(const struct setup *setup, struct error *error);

/* Gives @reading the streams and the type that the samples of @setup will need, if it has any. */
int sampling_prepare(const struct setup *setup, struct instance *reading, struct error *error);

/* Call it before the trace changes to @setup. It stops what would not go on as it is. */
void sampling_stop_if_other(struct trace *trace, const struct setup *setup,
			    struct instance *reading);

/* Samples the tasks that the trace records, unless it does already. Its readers have been found. */
int sampling_start(struct trace *trace, const struct setup *setup, struct instance *reading,
		   struct error *error);

struct task_listing {
	struct trace *trace;
	const struct setup *setup;
};

/* The tasks that a trace records, for a sampler. @listing must last until that has been made. */
struct sampled_tasks sampling_choose_tasks(struct task_listing *listing);
