/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The names that a JIT gives its code in perf-PID.map: lines of START SIZE NAME, in hexadecimal. */
#pragma once

#include "base/array.h"
#include "base/buf.h"

/* All zeroes is an empty map. */
struct perf_map {
	ARRAY(struct perf_map_line) lines;
	ARRAY(struct perf_map_bounds) groups;
	struct buf names;
	struct buf unfinished; /* the last line, until its newline comes */
};

void perf_map_deinit(struct perf_map *map);

/* Takes the next part of the file, and skips the lines that make no sense. -ENOMEM or -EFBIG. */
int perf_map_feed(struct perf_map *map, const char *text, size_t len);

/* The last line that has @address wins, since a JIT reuses memory. NULL if none has. */
const char *perf_map_find(const struct perf_map *map, uint64_t address);

size_t perf_map_footprint(const struct perf_map *map);
