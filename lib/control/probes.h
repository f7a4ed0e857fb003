/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Defining kprobes and uprobes. Each has a group to itself, so that its name collides with no other
 * probe's, and removing the group removes nothing else.
 */
#pragma once

#include "control/trace.h"

/* Defines the probes of @setup that are new, and marks any that it lacks as unwanted. */
int probes_add(struct trace *trace, const struct setup *setup, struct error *error);
bool probes_have_unwanted(const struct trace *trace);
void probes_remove_unwanted(struct trace *trace);
