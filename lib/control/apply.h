/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Giving a trace its setup: the steps, in the order that the kernel needs them. */
#pragma once

#include "control/trace.h"

/*
 * Brings the kernel from the last setup, if any, to @setup. A failure leaves it partway there.
 * @reading is the same instance if its rings may be open, and otherwise NULL.
 */
int trace_apply(struct trace *trace, const struct setup *setup, struct instance *reading,
		struct error *error);

/*
 * Turns tracing on, after the first trace_apply(). A private instance leaves out the threads that
 * this process has now. Sampling begins just before, unless @reading is NULL.
 */
int trace_begin(struct trace *trace, const struct setup *setup, struct instance *reading,
		struct error *error);
