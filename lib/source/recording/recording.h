/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What record= wrote, as a source. */
#pragma once

#include "source/source.h"

bool recording_is_at(int dir);

/* Takes @dir, even on failure. @path is for messages. */
int recording_open(int dir, const char *path, struct error_log *log, struct source **ret,
		   struct error *error);
