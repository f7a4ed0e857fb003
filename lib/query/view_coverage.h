/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What a trace knows of itself, narrowed to what one reader sees of it. */
#pragma once

#include "query/reader.h"

/*
 * These fill in @ret, which starts zeroed. Even if they fail, deinit it. Only the last sets its end
 * to the view's, which is reader_end_time().
 */

/* As of the trace's own beginning. */
int reader_coverage(const struct reader *reader, struct coverage *ret);

/* As of the view's beginning, which must have passed. That takes reading the events before it. */
int reader_coverage_in_view(const struct reader *reader, struct coverage *ret);

/* The same, with only what stays true once the view has dropped its other events. */
int reader_coverage_to_export(const struct reader *reader, struct coverage *ret);
