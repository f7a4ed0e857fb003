/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The tgids that a saved trace's own events tell of. Blocks are loaded in any order, so this takes
 * a pass over the whole trace first. Immutable and shared.
 */
#pragma once

#include "block/tgids.h"
#include "source/source.h"

struct lineage;

/* Reads every block of @set. @known has the tgids of tasks that were there before the trace. */
int lineage_create(const struct stream_set *set, const struct task_table *known,
		   const atomic_bool *is_cancelled, struct lineage **ret);

/* Both accept NULL, which knows of nothing. */
struct lineage *lineage_ref(struct lineage *lineage);
void lineage_unref(struct lineage *lineage);

/* The tgid of the task that had @pid at @time, or 0. */
int32_t lineage_find(const struct lineage *lineage, int32_t pid, uint64_t time);
