/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A coverage as lines of text, for an export's notes and a recording: see docs/recording.md. */
#pragma once

#include "base/buf.h"
#include "source/coverage.h"

#define EXPORTED_COVERAGE_PREFIX "# "

/* Past these, the rest of a saved coverage is ignored. */
#define COVERAGE_MAX_STATES (1024 * 1024)
#define COVERAGE_MAX_FRAMES (8 * 1024 * 1024)

/* Each line starts with @prefix. Nothing is printed for a coverage that has no beginning. */
void coverage_print(const struct coverage *coverage, const char *prefix, struct buf *out);

/*
 * Reads the last coverage in @text into @ret, which starts zeroed. A line that makes no sense costs
 * only what it would have said. Even if this fails, deinit @ret.
 */
int coverage_parse(const char *text, const char *prefix, struct coverage *ret);
