// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * With --threads or --kcore, perf record makes a directory. Its file "data" is a perf.data. Each
 * thread's records are in a part of their own, and kcore_dir has the kernel's symbols.
 */
#pragma once

#include "base/buf.h"

/* The file "data", or a negative errno. */
int perf_directory_open_head(int dir);

/* Returns one more than the highest number of a part, or a negative errno. */
int perf_directory_count_parts(int dir);
int perf_directory_open_part(int dir, int number);

/* Leaves @out empty if there is no such copy, or it cannot be used. */
int perf_directory_read_kallsyms(int dir, struct buf *out);
