// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/ringless/instance.h"

#include "base/process.h"
#include "source/live/nspid_lookup.h"
#include "source/live/wall_fit.h"
#include "source/perf/format.h"

#define MAX_WALL_READINGS 5
#define MAX_WALL_STEPS 4096

/* The time of day. */

static struct wall_step read_wall_step(clockid_t clockid)
{
	struct wall_step best = { 0 };
	uint64_t least = UINT64_MAX;

	for (int i = 0; i < MAX_WALL_READINGS; i++) {
		uint64_t before = read_clock(clockid), wall_time = read_clock(CLOCK_REALTIME);
		uint64_t doubt = read_clock(clockid) - before, time = before + doubt / 2;

		if (doubt < least)
			best = (struct wall_step){ .time = time, .offset = wall_time - time };
		least = MIN(least, doubt);
	}
	return best;
}

static void compare_clocks(void *context)
{
	struct ringless_instance *instance = context;
	struct wall_clock *wall = &instance->base.wall;
	struct wall_step present;

	guard(&instance->lock);
	present = read_wall_step(instance->clockid);
	if ((uint64_t)llabs(wall_step_lead(&present, &instance->wall_step, present.time)) >
		    WALL_TOLERANCE &&
	    !wall_clock_add(wall, present))
		instance->wall_step = present;
	wall_clock_trim(wall, MAX_WALL_STEPS);
	instance->wall_coverage.first = instance->wall_coverage.first ?: present.time;
	instance->wall_coverage.last = present.time;
	wall_clock_cover(wall, instance->wall_coverage);
}

/* Tasks. */

static uint64_t read_now(void *context)
{
	return read_clock(((struct ringless_instance *)context)->clockid);
}

static int drain(void *context, uint64_t time)
{
	samples_drain(((struct ringless_instance *)context)->samples);
	return 0;
}

int ringless_learn_programs(struct ringless_instance *instance)
{
	return program_lookup_run(&instance->programs, &instance->base,
				  &(struct program_clock){ read_now, drain, instance });
}

static void ask_for_programs(struct ringless_instance *instance, const struct block *block)
{
	struct task_store *store = instance->base.tasks;

	for (uint32_t i = 0; i < block->task_count; i++) {
		int32_t tgid = block->tasks[i].tgid;
		struct task_life life = task_store_life(store, tgid, block_last_time(block), NULL);

		if (!task_store_has_looked(store, TASK_CMDLINE, tgid,
					   MAX(life.born_at, life.last_exec_at)))
			program_lookup_ask(&instance->programs, tgid);
	}
}

static int look_up_tasks(void *context, struct block **block)
{
	struct ringless_instance *instance = context;
	struct task_store *store = instance->base.tasks;
	int err = 0;

	if (program_lookup_is_wanted(&instance->base))
		ask_for_programs(instance, *block);
	for (uint32_t i = 0; !err && i < (*block)->task_count; i++)
		if (nspid_is_due(store, (*block)->tasks[i].pid, block_last_time(*block), true))
			err = nspid_look_up(store, (*block)->tasks[i].pid, read_now(instance));
	return err;
}

/* No record tells of the parent of a process that is older than the trace. */
static int add_followed(struct ringless_instance *instance, const struct pid_list *followed)
{
	array_for_each(pid, followed) {
		int32_t tgid = process_of_thread(*pid, 0) ?: *pid, parent = process_parent(tgid);
		struct task_fact fact = { FACT_LOOKED_UP, 0, tgid, .attribute = TASK_PPID,
					  .number = MAX(parent, 0) };

		if (!array_add(&instance->followed, tgid) ||
		    task_store_add(instance->base.tasks, &fact))
			return -ENOMEM;
	}
	return 0;
}

/* The kernel takes its counters from a task that gains privilege, just as from one that exits. */
void ringless_check_end(struct ringless_instance *instance)
{
	if (!instance->followed.count || !samples_have_no_task(instance->samples))
		return;
	array_for_each(pid, &instance->followed)
		if (process_is_alive(*pid))
			return;
	instance->base.scope->has_ended = true;
}

/* Its life. */

void ringless_instance_ref(struct instance *base)
{
	ringless_instance_of(base)->refs++;
}

void ringless_instance_unref(struct instance *base)
{
	struct ringless_instance *instance = ringless_instance_of(base);

	if (--instance->refs)
		return;
	samples_destroy(instance->samples);
	program_lookup_deinit(&instance->programs);
	objects_unref(base->objects);
	task_store_unref(base->tasks);
	wall_clock_deinit(&base->wall);
	array_deinit(&instance->followed);
	if (instance->release)
		instance->release(instance->release_context);
	free(instance);
}

/* Only tracefs can read the clocks perf and global. */
static int choose_clock(struct ringless_instance *instance, const char *name, struct error *error)
{
	instance->clock = trace_clock_parse(name);
	instance->clockid = perf_clockid_of(instance->clock);
	if (instance->clockid == PERF_NO_CLOCKID)
		return fail(
			error, -EINVAL,
			"without tracefs, samples cannot be timed by the clock %.32s: leave out clock=, or write mono, mono_raw, boot or tai",
			name);
	instance->base.wall.compare = compare_clocks;
	instance->base.wall.context = instance;
	instance->base.wall.log = instance->base.source->log;
	compare_clocks(instance);
	return 0;
}

static int begin(struct ringless_instance *instance, const struct ringless_trace *trace,
		 const struct samples_options *options, struct error *error)
{
	struct instance *base = &instance->base;
	int err = choose_clock(instance, trace->clock, error);

	if (err)
		return err;
	base->tasks = task_store_create(TASK_STORE_LIVE_LIMIT, 0);
	base->objects = objects_create();
	if (base->tasks && base->objects)
		instance->samples = samples_create(base, options);
	if (!instance->samples || add_followed(instance, trace->followed))
		return fail_no_memory(error);
	task_store_set_flags(base->tasks, STORE_HAS_CHANGES | STORE_HAS_RENAMES | STORE_HAS_LIVES,
			     0);
	err = samples_add_type(base->source->catalog, trace->samples.sampling.counter,
			       &instance->sample_type, error);
	return err ?: samples_start(instance->samples, &trace->samples, instance->clock, 0, error);
}

int ringless_instance_create(struct source *source, const struct ringless_trace *trace,
			     struct sampler_thread *thread, uint64_t run, struct instance **ret,
			     struct error *error)
{
	struct ringless_instance *instance = calloc(1, sizeof(*instance));
	struct samples_options options = { thread,
					   run,
					   trace->is_read_once,
					   .feeds_store = true,
					   .see_block = look_up_tasks,
					   .context = instance };
	int err;

	if (!instance)
		return fail_no_memory(error);
	instance->base = (struct instance){ source, "", source->root->cpus, .scope = trace->scope };
	instance->refs = 1;
	instance->is_read_once = trace->is_read_once;
	pthread_mutex_init(&instance->lock, NULL);
	program_lookup_init(&instance->programs);
	err = begin(instance, trace, &options, error);
	if (err) {
		ringless_instance_unref(&instance->base);
		return err;
	}
	instance->release = trace->release;
	instance->release_context = trace->context;
	*ret = &instance->base;
	return 0;
}
