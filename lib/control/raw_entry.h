/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds out whether an event probe can read the arguments of raw_syscalls:sys_enter. */
#pragma once

#include "control/trace.h"

/*
 * It watches a call of this thread's, so the instance must not filter by task yet. @group is the
 * trace's for pointees, and is left empty. Any failure makes the answer false.
 */
bool raw_entry_is_readable(struct tracefs_instance *instance, const char *group);
