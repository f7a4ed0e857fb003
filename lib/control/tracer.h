/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The function and function_graph tracers. */
#pragma once

#include "control/trace.h"

bool tracer_differs(const struct trace *trace, const struct setup *setup);
/* Changing the tracer empties the rings. */
int tracer_apply(struct trace *trace, const struct setup *setup, struct error *error);
