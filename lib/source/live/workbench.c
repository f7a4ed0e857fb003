// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/live/internal.h"

size_t workbench_max_takes(const struct subbuf_layout *layout)
{
	return MIN(BLOCK_TARGET_SIZE / layout->size + 2, MAX_TAKES);
}

struct workbench *workbench_take(struct cpu_buffer *cpu)
{
	struct live *live = live_of(cpu->instance);
	const struct subbuf_layout *layout = &cpu->ring->layout;
	struct workbench *bench;

	guard(&live->bench_lock);
	if (SLIST_EMPTY(&live->spare_benches)) {
		bench = calloc(1, sizeof(*bench));
		if (!bench)
			return NULL;
		SLIST_INSERT_HEAD(&live->spare_benches, bench, link);
	}
	bench = SLIST_FIRST(&live->spare_benches);
	bench->builder = bench->builder ?: builder_create(live->source.catalog);
	bench->take_count = 0;
	buf_clear(&bench->pages);
	if (!bench->builder ||
	    !buf_reserve(&bench->pages, workbench_max_takes(layout) * layout->size))
		return NULL;
	SLIST_REMOVE_HEAD(&live->spare_benches, link);
	builder_start(bench->builder, &cpu->origin);
	return bench;
}

void workbench_return(struct cpu_buffer *cpu, struct workbench *bench)
{
	struct live *live = live_of(cpu->instance);

	guard(&live->bench_lock);
	SLIST_INSERT_HEAD(&live->spare_benches, bench, link);
}

static void meet_id(void *context, uint16_t id)
{
	struct live_instance *instance = context;

	formats_meet(&live_of(instance)->formats, instance->dir, id);
}

static void name_tasks(void *context, struct task *tasks, size_t count)
{
	task_names_fill(&live_of(context)->tasks, tasks, count);
}

static void learn_task(void *context, const struct task *task)
{
	task_names_learn(&live_of(context)->tasks, task);
}

int workbench_finish(struct cpu_buffer *cpu, struct workbench *bench, struct block **ret)
{
	static const struct builder_hooks hooks = { meet_id, name_tasks, learn_task };
	/* Another boot's pids have nothing to do with ours, so only its records can name them. */
	static const struct builder_hooks last_boot_hooks = { .meet_id = meet_id };
	bool is_old = is_of_last_boot(cpu->instance, cpu->origin.clock_epoch);
	int err = builder_finish(bench->builder, is_old ? &last_boot_hooks : &hooks, cpu->instance,
				 ret);

	builder_start(bench->builder, &cpu->origin);
	return err;
}

void workbenches_destroy(struct live *live)
{
	while (!SLIST_EMPTY(&live->spare_benches)) {
		auto_free struct workbench *bench = SLIST_FIRST(&live->spare_benches);

		SLIST_REMOVE_HEAD(&live->spare_benches, link);
		builder_destroy(bench->builder);
		buf_deinit(&bench->pages);
	}
}
