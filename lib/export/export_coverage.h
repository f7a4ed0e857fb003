/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What an exported trace.dat keeps of its trace's coverage. */
#pragma once

#include "export/export_usage.h"

/* All zeroes is nothing. */
struct export_coverage {
	struct coverage coverage;
	struct type_list types; /* that its first states and its fields= need */
	bool has_all_calls;	/* and so can tell what descriptors refer to, from these: */
	struct fd_listings listings;
};

/* Comes before export_usage_create(), since it may load types. Even if it fails, deinit it. */
int export_coverage_init(struct export_coverage *kept, struct reader *reader, struct error *error);
void export_coverage_deinit(struct export_coverage *kept);

/* Adds the tasks, formats and symbols of the first states to those in use. */
int export_coverage_use(const struct export_coverage *kept, struct export_usage *usage);
