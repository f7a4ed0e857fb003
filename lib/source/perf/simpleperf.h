// SPDX-License-Identifier: LGPL-2.1-or-later
/* The features that Android's simpleperf adds. They are always little-endian. */
#pragma once

#include "source/perf/names.h"
#include "source/perf/programs.h"

/* The symbols of each file that a sample hit. In the second version, each file is a protobuf. */
void simpleperf_read_files(struct perf_programs *programs, bool is_protobuf, struct input *input);

/* Takes the names of events that are not generic out of its meta_info. */
void simpleperf_read_names(const struct perf_events *events, struct perf_names *names,
			   struct input *input);
