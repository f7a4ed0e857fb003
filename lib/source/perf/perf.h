// SPDX-License-Identifier: LGPL-2.1-or-later
/* A perf.data file as a source: its samples, of tracepoints and of counters. */
#pragma once

#include "source/source.h"

/* Whether these first eight bytes are those of one. */
bool perf_has_magic(const void *head);

/* Takes @fd, a regular file, even on failure. It reads all of it. @path is for messages. */
int perf_open(int fd, const char *path, struct error_log *log, struct source **ret,
	      struct error *error);

/* The same two, for the directory that perf record makes with --threads or --kcore. */
bool perf_is_at(int dir);
int perf_open_directory(int dir, const char *path, struct error_log *log, struct source **ret,
			struct error *error);
