/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Learns from /proc what tasks are doing as a trace begins. See source/coverage.h for the races. */
#pragma once

#include "base/proc_reader.h"
#include "control/setup.h"
#include "source/source.h"

/*
 * Adds to @coverage, which already says whom the trace follows, the states that the events of
 * @setup can carry on. The trace is recording. It takes at most a few ticks longer than the
 * reading.
 */
int first_states_read(struct coverage *coverage, const struct setup *setup,
		      struct instance *instance, struct proc_reader **reader);
