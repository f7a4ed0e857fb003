/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Samples as Perfetto's PerfSample, with interned call stacks. */
#pragma once

#include "sink/format.h"

/* Each counter has a sequence of packets, numbered from this on. */
#define PERFETTO_FIRST_COUNTER_SEQUENCE 2

/* Appends a TracePacket for each sample of the batch. They need nothing from any other batch. */
void perfetto_add_samples(const struct render_job *job, struct buf *out);
