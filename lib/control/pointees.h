/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The probes, synthetic events and triggers that read what system calls' arguments point to. */
#pragma once

#include "control/trace.h"

/* Call it before the instance filters by task. */
void pointees_choose_entry(struct trace *trace, const struct setup *setup);

/* Call it after probes_add(). Its probes join the trace's, and are enabled and removed with those.
 */
int pointees_add(struct trace *trace, const struct setup *setup, struct error *error);

/* Whether readings are made while the kernel records @event. */
bool pointees_are_read_in(const struct trace *trace, const struct wanted_event *event);
