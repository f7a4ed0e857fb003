/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A directory copied from tracefs, as a source. */
#pragma once

#include "source/source.h"

/* Takes @dir, even on failure. @path is for messages. */
int capture_open(int dir, const char *path, struct error_log *log, struct source **ret,
		 struct error *error);
