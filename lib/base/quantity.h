/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Times, sizes and counts, as people write them. Views, filters and options all read them here. */
#pragma once

#include "base/buf.h"

#define DURATION_UNITS "ns, us, ms, s, min, h or d"

/* All of @text, in nanoseconds: 10ms, .5s, "2 seconds" or 1h30m. It needs a unit. */
bool duration_parse(const char *text, uint64_t *ret);

/* All of @text, in bytes: 4096, 64M, 64MB, "64 MiB" or 1.5G. Every unit is a power of 1024. */
bool size_parse(const char *text, uint64_t *ret);

/* All of @text as a whole number: 10000, 10,000 or 10_000. */
bool count_parse(const char *text, uint64_t *ret);

/* Appends three significant digits and a unit, as in "850 ns", "7.1 us" or "1.25 s". */
void duration_print(uint64_t nanoseconds, struct buf *out);
