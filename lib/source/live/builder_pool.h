/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Builders for the running kernel's events: as many as are in use at once, not one for each CPU.
 * It finishes their blocks with that kernel's formats and task names. Thread-safe.
 */
#pragma once

#include "base/array.h"
#include "block/builder.h"
#include "source/live/formats.h"
#include "source/live/settings.h"
#include "source/live/task_feed.h"

struct builder_pool {
	struct formats *formats; /* these two are borrowed */
	struct task_lookup *lookup;

	pthread_mutex_t lock;
	ARRAY(struct builder *) spares;
};

void builder_pool_init(struct builder_pool *pool, struct formats *formats,
		       struct task_lookup *lookup);
/* Every builder has been returned. */
void builder_pool_deinit(struct builder_pool *pool);

/* Comes with a block started at @origin. NULL if out of memory. */
struct builder *builder_pool_take(struct builder_pool *pool, const struct block_origin *origin);
void builder_pool_return(struct builder_pool *pool, struct builder *builder);

/* builder_finish(), for a block of @instance's events from @clock_epoch. */
int builder_pool_finish(struct builder_pool *pool, struct builder *builder,
			const struct settings_tracker *instance, uint32_t clock_epoch,
			struct fed_cpu *cpu, struct block **ret);
