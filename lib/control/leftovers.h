/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Taking our changes out of the kernel, by their names alone. */
#pragma once

#include <tracefs.h>

#include "control/journal.h"

/* The trigger that we add to events and to the functions in this file. */
#define STACK_TRIGGER "stacktrace"
#define FUNCTION_FILTER_FILE "set_ftrace_filter"

/* Turns off the instance's function tracer, and removes its functions' stack triggers. */
void remove_tracer(struct tracefs_instance *instance);

/*
 * Stops the readings of the groups that start with @prefix. Until then, the kernel keeps the
 * instance, as if somebody had it open.
 */
void remove_pointee_triggers(struct tracefs_instance *instance, const char *prefix);

/* Removes the groups of probes and the synthetic events that start with @prefix, unless in use. */
void remove_probe_groups(const char *prefix);
bool has_probe_groups(const char *prefix);

/*
 * Removes the entry's probes and, with @may_remove, its instance if we made that. An instance that
 * stays has our events and tracer turned off. Returns false if it could not be removed because
 * somebody has it open.
 */
bool leftovers_undo(const struct journal *journal, const struct journal_entry *entry,
		    bool may_remove);

/* Removes the private instances and the probes whose owners have died. @leases holds none yet. */
void leftovers_sweep(int leases);
