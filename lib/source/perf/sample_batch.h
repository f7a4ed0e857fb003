// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Between two side-band records no mapping changes, so the samples there can be read and unwound
 * on several threads at once. Their events come out as they would from one.
 */
#pragma once

#include "source/perf/samples.h"

struct sample_batch;

/* Whether it pays, and no sample of this file rests on the one before it. */
bool sample_batch_suits(const struct perf_contents *contents);

/* Each thread is set up as @model is, which must outlast it. NULL if out of memory. */
struct sample_batch *sample_batch_create(const struct perf_samples *model);
void sample_batch_destroy(struct sample_batch *batch); /* accepts NULL */

/* As perf_samples_take(), but it may wait for a flush. */
int sample_batch_add(struct sample_batch *batch, uint32_t cpu, const struct sorted_sample *sorted);

/* This must come before any change to the address spaces. */
int sample_batch_flush(struct sample_batch *batch);
