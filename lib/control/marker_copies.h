/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An instance can have a copy of each write to the top level's trace_marker. */
#pragma once

#include <tracefs.h>

#define COPY_MARKERS "options/copy_trace_marker"

/* Ends the copying, if there is any, and waits until no write is still using @instance. */
void marker_copies_stop(struct tracefs_instance *instance);
