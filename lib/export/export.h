/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Files for other tools. Each sink is for a reader that ends, and goes forward. */
#pragma once

#include "sink/sink.h"

extern const struct sink trace_dat_sink;
extern const struct sink systrace_sink;
extern const struct sink perf_pipe_sink;
extern const struct sink perf_file_sink;
extern const struct sink perfetto_sink;

/* For the formats that have only nanoseconds: -EINVAL if the rate of @clock is unknown. */
int export_check_clock(struct trace_clock clock, struct error *error);

/* Appends the "tracing data" bundle, reading each of the kernel's files once. */
int export_metadata(struct instance *instance, struct buf *out, struct error *error);
