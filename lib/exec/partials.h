/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A reducer's partial results, one for each worker. */
#pragma once

#include "sink/sink.h"

/* All zeroes is none. */
struct partials {
	const struct reducer *reducer;
	char *items;
};

int partials_init(struct partials *partials, const struct reducer *reducer);
void partials_deinit(struct partials *partials);

/* Adds the batch of @job to the partial result of worker number @worker. */
int partials_reduce(struct partials *partials, const struct render_job *job, size_t worker);
/* Adds them all to the sink's @state, after the last batch. */
int partials_combine(const struct partials *partials, void *state);
