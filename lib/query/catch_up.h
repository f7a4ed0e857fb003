/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Brings a trace's first states forward, for a view that starts later than the trace does. */
#pragma once

#include "query/reader.h"

/* Applies to @coverage every event of @reader's instance that is before @time. */
int coverage_catch_up(struct coverage *coverage, const struct reader *reader, uint64_t time);
