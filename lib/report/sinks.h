/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The files that answer who, how often and how long. */
#pragma once

#include "sink/sink.h"
#include "summary/grouping.h"

/* By enum sink_form. */
extern const struct sink summary_sinks[SINK_FORM_COUNT];
extern const struct sink histogram_sinks[SINK_FORM_COUNT];

extern const struct sink folded_sink;
extern const struct sink flamegraph_sink;
extern const struct sink page_sink;
extern const struct sink pprof_sink; /* not for a build without zlib */

/* What the file summary groups by, for a caller that wants its tables and not its text. */
extern const struct grouping_defaults summary_defaults;
