/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Enabling and disabling events, with their filters and triggers. */
#pragma once

#include "control/trace.h"

/* Enables the events of @setup and the wanted probes, and disables those of ours that it lacks. */
/* Decides which task events are recorded though nobody asks for them. It comes before the rest. */
void events_choose_unseen(struct trace *trace, const struct setup *setup);

int events_apply(struct trace *trace, const struct setup *setup, struct error *error);

/* Gives each event the path's filter, and the one that leaves the trace's readers out. */
int events_set_filters(struct trace *trace, const struct setup *setup, struct error *error);
