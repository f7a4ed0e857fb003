/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Works out what kind of source a path is, and opens it. */
#pragma once

#include "source/live/live.h"

/* Whether @path (NULL, "none", "tracefs", or a tracefs mount) means the running kernel. */
bool source_path_is_live(const char *path);

/* For such a path: the mount point that it names, or NULL for any. */
const char *source_tracefs_path(const char *path);

/* @options apply to the running kernel only. */
int source_open(const char *path, const struct live_options *options, struct error_log *log,
		struct source **ret, struct error *error);
