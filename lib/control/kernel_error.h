/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Why the kernel has refused, in its own words where it has any. */
#pragma once

#include <tracefs.h>

#include "base/error.h"

/*
 * Call it when libtracefs has failed and set errno. It says that the kernel refuses what @format
 * describes, and why. If @command is not NULL, the reason is taken from the entry of tracefs's
 * error_log that quotes it.
 */
int kernel_error(struct tracefs_instance *instance, const char *command, struct error *error,
		 const char *format, ...) PRINTF_LIKE(4, 5);
