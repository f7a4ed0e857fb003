/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Lengths of time, as people write and read them. All are in nanoseconds. */
#pragma once

#include "base/buf.h"

#define DURATION_UNITS "ns, us, ms, s or m"

/* All of @text as a number with a unit, such as 10ms, 1.5s or "250 us". */
bool duration_parse(const char *text, uint64_t *ret);

/* Appends three significant digits and a unit, as in "850 ns", "7.1 us" or "1.25 s". */
void duration_print(uint64_t nanoseconds, struct buf *out);
