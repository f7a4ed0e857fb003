/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Leaving a trace's own readers out of it, so that it does not feed on itself. The kernel's list of
 * unwanted pids is cheap, but it also drops the interrupts that land on those tasks. So it serves
 * only while no event can be lost that way, and otherwise each event gets a filter.
 */
#pragma once

#include "control/trace.h"

/* Lists the threads to leave out, in @trace->readers. */
int readers_find(struct trace *trace, const struct setup *setup, struct error *error);

/* Chooses between the list and filters. Call it after any change of the readers or the events. */
void readers_choose_method(struct trace *trace, const struct setup *setup);
/* Appends the filter that drops the readers' own events, if filters were chosen. */
void readers_print_filter(const struct trace *trace, const struct wanted_event *event,
			  struct buf *out);
/* Fills the kernel's list if it was chosen, or empties it if filters have replaced it. */
void readers_update_list(struct trace *trace, const struct setup *setup);

void readers_leave_out_of_tracer(struct trace *trace);

/* Adds the daemon, the reader of a started trace, and whatever handles that reader's output. */
int readers_list_processes(const struct setup *setup, struct pid_list *processes);
