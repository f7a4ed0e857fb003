/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Files for other tools. Each takes @reader, which is captured and forward, even on failure. */
#pragma once

#include "sink/document.h"

int export_trace_dat(struct reader *reader, struct document **ret, struct error *error);
int export_systrace(struct reader *reader, struct document **ret, struct error *error);
int export_perf_data(struct reader *reader, struct document **ret, struct error *error);

/* Appends the "tracing data" bundle, reading each of the kernel's files once. */
int export_metadata(struct instance *instance, struct buf *out, struct error *error);
