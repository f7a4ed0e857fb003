// SPDX-License-Identifier: LGPL-2.1-or-later
/* Takes the kernel's records out of a perf.data: samples, losses, tasks and mappings. */
#pragma once

#include "source/perf/contents.h"

struct perf_record {
	struct perf_event_header header;
	struct bytes body;
	uint64_t offset; /* of @body in the file; 0 if it was compressed, or is in a part */
};

struct intake;

struct intake *intake_create(struct perf_contents *contents);
void intake_destroy(struct intake *intake);

/* One that makes no sense becomes a loss. */
int intake_record(struct intake *intake, const struct perf_record *record);

/* Adds the losses that no sample followed. With @is_cut_short, every CPU ends in one. */
int intake_finish(struct intake *intake, bool is_cut_short);
