/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Begins a trace where there is no tracefs. It only samples, so nothing is to be undone. */
#pragma once

#include "control/setup.h"
#include "source/ringless/ringless.h"

/* @trace has its scope and release(). The rest comes from @setup. */
int ringless_begin(struct source *source, const struct setup *setup, struct ringless_trace trace,
		   struct instance **ret, struct error *error);
