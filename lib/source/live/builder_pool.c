// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/live/builder_pool.h"

struct finishing {
	struct builder_pool *pool;
	const struct settings_tracker *instance;
	bool has_births;
	const struct event_type *exit; /* if the block has a task's exit */
};

void builder_pool_init(struct builder_pool *pool, struct formats *formats, struct task_names *tasks,
		       struct live_tgids *tgids)
{
	*pool = (struct builder_pool){ .formats = formats, .tasks = tasks, .tgids = tgids };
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
	finishing->has_births |= type_tells_of_births(type);
	if (event_type_is(type, TASK_EXIT_SYSTEM, TASK_EXIT_NAME))
		finishing->exit = type;
}

static void name_tasks(void *context, struct task *tasks, size_t count)
{
	const struct finishing *finishing = context;

	task_names_fill(finishing->pool->tasks, tasks, count);
}

static void learn_task(void *context, const struct task *task)
{
	const struct finishing *finishing = context;

	task_names_learn(finishing->pool->tasks, task);
}

int builder_pool_finish(struct builder_pool *pool, struct builder *builder,
			const struct settings_tracker *instance, uint32_t clock_epoch,
			struct block **ret)
{
	static const struct builder_hooks hooks = { meet_id, name_tasks, learn_task };
	/* Another boot's pids have nothing to do with ours, so only its records can name them. */
	static const struct builder_hooks last_boot_hooks = { .meet_id = meet_id };
	struct finishing finishing = { pool, .instance = instance };
	bool is_ours = !is_of_last_boot(instance, clock_epoch);
	int err = builder_finish(builder, is_ours ? &hooks : &last_boot_hooks, &finishing, ret);

	if (*ret && is_ours) {
		task_names_correct(pool->tasks, *ret, finishing.exit, instance->wall, clock_epoch);
		live_tgids_fill(pool->tgids, instance->dir, *ret, finishing.has_births);
		if (instance->scope && (finishing.has_births || (*ret)->gap_count))
			scope_note_births(instance->scope, *ret, pool->formats->source->log);
	}
	return err;
}
