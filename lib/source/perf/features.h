// SPDX-License-Identifier: LGPL-2.1-or-later
/* What a perf.data says of its machine and its events, in sections that perf calls features. */
#pragma once

#include "source/perf/contents.h"

/* One that makes no sense is noted as damage. */
void perf_read_feature(struct perf_contents *contents, uint64_t feature, struct input *input);
