// SPDX-License-Identifier: LGPL-2.1-or-later
#include "summary/summary.h"

const struct sink summary_sinks[SINK_FORM_COUNT], histogram_sinks[SINK_FORM_COUNT];
const struct sink folded_sink, flamegraph_sink;
