/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Taking our changes out of the kernel, by their names alone. */
#pragma once

#include "control/journal.h"

/* Removes the probes of each group that starts with @prefix, unless they are enabled. */
void remove_probe_groups(const char *prefix);

/*
 * Removes the entry's probes and, with @may_remove, an instance of ours. One that stays records no
 * more of what we asked for. Returns false if somebody has it open, so that it stays for now.
 */
bool leftovers_undo(const struct journal *journal, const struct journal_entry *entry,
		    bool may_remove);

/* Removes the private instances and the probes whose owners have died. @leases holds none yet. */
void leftovers_sweep(int leases);
