// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/live/builder_pool.h"

#include "syscall/readings.h"
#include "task/events.h"
#include "task/stamp.h"

struct finishing {
	struct builder_pool *pool;
	const struct settings_tracker *instance;
	unsigned int task_events; /* those of the block, as a mask of TASK_EVENT_BIT() */
	bool has_readings;
};

void builder_pool_init(struct builder_pool *pool, struct formats *formats,
		       struct task_lookup *lookup)
{
	*pool = (struct builder_pool){ .formats = formats, .lookup = lookup };
	pthread_mutex_init(&pool->lock, NULL);
}

void builder_pool_deinit(struct builder_pool *pool)
{
	array_for_each(builder, &pool->spares)
		builder_destroy(*builder);
	array_deinit(&pool->spares);
}

static struct builder *take_spare(struct builder_pool *pool)
{
	guard(&pool->lock);
	return pool->spares.count ? pool->spares.items[--pool->spares.count] : NULL;
}

struct builder *builder_pool_take(struct builder_pool *pool, const struct block_origin *origin)
{
	struct builder *builder =
		take_spare(pool) ?: builder_create(pool->formats->source->catalog);

	if (builder)
		builder_start(builder, origin);
	return builder;
}

void builder_pool_return(struct builder_pool *pool, struct builder *builder)
{
	guard(&pool->lock);
	if (!array_add(&pool->spares, builder))
		builder_destroy(builder);
}

static void meet_id(void *context, uint16_t id)
{
	struct finishing *finishing = context;
	const struct event_type *type =
		formats_meet(finishing->pool->formats, finishing->instance->dir, id);

	if (!type)
		return;
	type_set_add(finishing->instance->met_types, type);
	finishing->has_readings |= is_reading(type);
	if (task_event_of(type))
		finishing->task_events |= TASK_EVENT_BIT(task_event_of(type));
}

int builder_pool_finish(struct builder_pool *pool, struct builder *builder,
			const struct settings_tracker *instance, uint32_t clock_epoch,
			struct fed_cpu *cpu, struct block **ret)
{
	static const struct builder_hooks hooks = { meet_id };
	struct finishing finishing = { pool, .instance = instance };
	int err = builder_finish(builder, &hooks, &finishing, ret);

	if (err || !*ret)
		return err;
	if (finishing.has_readings)
		surplus_erase(*ret, &cpu->argv);
	/* Another boot's pids have nothing to do with ours, so only its records can name them. */
	if (is_of_last_boot(instance, clock_epoch)) {
		task_name_from_records(*ret, unshared_tasks(*ret));
		return 0;
	}
	err = task_feed_block(instance->tasks, ret, finishing.task_events, cpu);
	if (err) {
		block_unref(take_ptr(*ret));
		return err;
	}
	if (instance->scope &&
	    (finishing.task_events & TASK_EVENT_BIT(TASK_EVENT_NEWTASK) || (*ret)->gap_count))
		scope_note_births(instance->scope, *ret, pool->formats->source->log);
	return 0;
}
