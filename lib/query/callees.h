/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Does for an instance what set_graph_function does for the top level. The kernel traces every
 * function, and this keeps the calls of the scope's roots and those within them, with depths that
 * count from the root. A task can move, so it needs all CPUs' records in order, and comes before
 * any view. One thread uses it at a time.
 */
#pragma once

#include "query/range.h"
#include "source/source.h"

struct callees;

static inline bool instance_has_callees(const struct instance *instance)
{
	return instance->scope && instance->scope->graph_roots;
}

/* NULL if out of memory. */
struct callees *callees_create(const struct instance *instance);
/* Accepts NULL. */
void callees_destroy(struct callees *callees);

/* Takes the other calls out of @range, which follows the last one. A failure is final. */
int callees_select(struct callees *callees, struct range *range);

/* Replaces the streams of @set, which end, by what would be left of them. */
int callees_select_all(struct instance *instance, struct stream_set *set, struct error *error);
