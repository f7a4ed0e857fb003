/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Whose events the kernel records, where a trace is for some tasks only. */
#pragma once

#include "control/trace.h"

/* Whether @setup follows other processes than the last one did. False for the first setup. */
bool tasks_differ(const struct trace *trace, const struct setup *setup);
/* If they differ, this turns tracing off, and the caller turns it on again. */
int tasks_apply(struct trace *trace, const struct setup *setup, struct error *error);

/* Whether our pid namespace has every task that @setup is for. */
bool tasks_are_visible(const struct setup *setup);

/* Limits the function tracers to the same tasks as the events. */
int tasks_limit_tracer(struct trace *trace, struct error *error);

/* Sets has_ended in the scope, a call or two after the last followed task has exited. */
void tasks_check_end(struct trace *trace);

/*
 * Tells the scope of the tasks that the kernel has added to the list since tasks_apply(). No event
 * has the birth of one that was born while tracing was off.
 */
int tasks_note_listed(struct trace *trace, struct error *error);

/* Gives the tasks whose events the kernel records, or none if that is all of them. */
void tasks_list_recorded(struct trace *trace, struct pid_list *threads);
