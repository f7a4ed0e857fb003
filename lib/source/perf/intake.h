// SPDX-License-Identifier: LGPL-2.1-or-later
/* Takes the kernel's records out of a perf.data: samples, losses, and the names of tasks. */
#pragma once

#include "source/perf/contents.h"

struct intake;

struct intake *intake_create(struct perf_contents *contents);
void intake_destroy(struct intake *intake);

/* @body is what follows the record's header. One that makes no sense becomes a loss. */
int intake_record(struct intake *intake, struct perf_event_header header, struct bytes body);

/* Adds the losses that no sample followed. With @is_cut_short, every CPU ends in one. */
int intake_finish(struct intake *intake, bool is_cut_short);
