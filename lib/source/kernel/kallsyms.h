// SPDX-License-Identifier: LGPL-2.1-or-later
/* Symbols for a saved trace, from a file that the user names. */
#pragma once

#include "source/source.h"

/* @path is a copy of /proc/kallsyms, or a System.map. Nothing may have been opened from @source. */
int source_use_kallsyms(struct source *source, const char *path, struct error *error);
