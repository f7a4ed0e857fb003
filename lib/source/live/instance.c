// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/live/instance.h"

#include <sys/stat.h>

#include "source/kernel/events_dir.h"
#include "source/live/kernel_ring.h"

/* Each instance has its own range of runs, so that its positions cannot be taken for another's. */
#define RUNS_PER_INSTANCE 1024

void live_instance_ref(struct instance *base)
{
	live_instance_of(base)->refs++;
}

void live_instance_unref(struct instance *base)
{
	struct live_instance *instance = live_instance_of(base);

	if (--instance->refs)
		return;
	cgroup_watcher_stop(instance->cgroup_watcher);
	samples_destroy(instance->samples);
	whole_stacks_destroy(instance->group.whole_stacks);
	objects_unref(base->objects);
	wall_watch_end(&instance->wall_watch);
	wall_clock_deinit(&base->wall);
	for (size_t i = 0; i < instance->cpu_count; i++)
		cpu_buffer_deinit(&instance->cpus[i]);
	misses_deinit(&instance->group.misses);
	task_store_unref(base->tasks);
	free(instance->task_feed.recorded);
	free(instance->task_feed.met_processes);
	program_lookup_deinit(&instance->task_feed.programs);
	descriptor_lookup_deinit(&instance->task_feed.descriptors);
	last_boot_destroy(instance->group.tracker.last_boot);
	close(instance->dir);
	free(instance->raw_positions);
	free((char *)base->name);
	if (instance->release)
		instance->release(instance->release_context);
	free(instance);
}

static int add_cpus(struct live_instance *instance, const struct instance_context *context)
{
	struct cpu_group *group = &instance->group;

	instance->raw_positions =
		calloc(cpu_set_count(&instance->base.cpus) + 1, sizeof(struct position));
	if (!instance->raw_positions)
		return -ENOMEM;
	for_each_cpu(number, &instance->base.cpus) {
		struct ring *ring =
			context->create_ring ?
				context->create_ring(number) :
				kernel_ring_create(&group->tracker, number, context->clears);

		if (!ring)
			return -ENOMEM;
		cpu_buffer_init(&instance->cpus[instance->cpu_count++], group, number, ring,
				instance->first_run);
	}
	return 0;
}

int live_instance_create(const struct instance_context *context, int dir, const char *name,
			 uint64_t serial, struct live_instance **ret)
{
	struct live_instance *instance = NULL;
	struct cpu_set cpus = { 0 };
	struct stat info;
	int err = fstat(dir, &info) ? last_errno() : events_dir_read_cpus(dir, &cpus);

	if (!err)
		instance = calloc(1, sizeof(*instance) +
					     cpu_set_count(&cpus) * sizeof(struct cpu_buffer));
	if (!instance) {
		close(dir);
		return err ?: -ENOMEM;
	}
	instance->base = (struct instance){ context->source, strdup(name), .cpus = cpus };
	instance->base.tasks = task_store_create(TASK_STORE_LIVE_LIMIT, 0);
	instance->task_feed =
		(struct task_feed){ &instance->base, context->builders->lookup, .dir = dir };
	program_lookup_init(&instance->task_feed.programs);
	descriptor_lookup_init(&instance->task_feed.descriptors);
	instance->refs = 1;
	instance->first_run = serial * RUNS_PER_INSTANCE;
	instance->sampler_thread = context->sampler_thread;
	instance->dir = dir;
	instance->inode = info.st_ino;
	instance->group = (struct cpu_group){ context->source, context->builders, context->may_map,
					      .tracker = { .dir = dir,
							   .met_types = &instance->met_types,
							   .wall = &instance->base.wall,
							   .tasks = &instance->task_feed } };
	pthread_mutex_init(&instance->group.tracker.lock, NULL);
	pthread_mutex_init(&instance->lock, NULL);
	misses_init(&instance->group.misses, context->builders->formats->tracefs, dir);

	err = instance->base.name && instance->base.tasks ? add_cpus(instance, context) : -ENOMEM;
	err = err ?: last_boot_find(&instance->base, dir, &instance->group.tracker.last_boot);
	if (!err && context->wall_watcher)
		wall_watch_begin(&instance->wall_watch, context->wall_watcher, &instance->base,
				 &instance->group.tracker);
	if (err)
		live_instance_unref(&instance->base);
	else
		*ret = instance;
	return err;
}

void live_instance_abandon(struct live_instance *instance)
{
	for (size_t i = 0; i < instance->cpu_count; i++) {
		log_hide(&instance->cpus[i].log, (struct position){ 0 });
		log_set_ring_size(&instance->cpus[i].log, 0);
	}
}

int live_instance_read_layout(struct live_instance *instance, struct subbuf_layout *ret,
			      struct error *error)
{
	int err = events_dir_read_layout(instance->dir, instance->base.source->abi, ret, error);

	if (!err)
		settings_note_subbuf_size(&instance->group.tracker, ret->size);
	if (err == -ENOENT)
		return fail(error, err, "instance %s has been removed: mount or enter it again",
			    instance->base.name);
	return err;
}

uint64_t live_instance_read_now(struct live_instance *instance, const struct cpu_set *cpus)
{
	struct ring_stats stats = { 0 };

	for (size_t i = 0; i < instance->cpu_count && !stats.now; i++) {
		struct cpu_buffer *cpu = &instance->cpus[i];

		if (cpu_set_has(cpus, cpu->number)) {
			guard_cpu(cpu);
			cpu->ring->ops->read_stats(cpu->ring, &stats);
		}
	}
	return stats.now;
}

struct symtab *live_instance_symtab(struct instance *base, uint32_t oldest, uint32_t newest)
{
	struct settings_tracker *tracker = &live_instance_of(base)->group.tracker;

	if (tracker->last_boot && oldest == CLOCK_EPOCH_PRESENT)
		oldest = newest = settings_get(tracker).clock_epoch;
	if (!is_of_last_boot(tracker, oldest))
		return source_symtab(base->source);
	return (oldest == newest ? last_boot_symtab : last_boot_blank_symtab)(tracker->last_boot);
}

int live_instance_watch_cgroups(struct instance *base, struct error *error)
{
	struct live_instance *instance = live_instance_of(base);
	struct cgroup_watcher *watcher = NULL;
	int err;

	guard(&instance->lock);
	if (instance->cgroup_watcher)
		return 0;
	err = cgroup_watcher_start(instance, &watcher, error);
	instance->cgroup_watcher = watcher;
	return err;
}

static struct position *raw_position_of(struct live_instance *instance, uint32_t cpu)
{
	size_t i = 0;

	while (instance->cpus[i].number != cpu)
		i++;
	return &instance->raw_positions[i];
}

struct position live_instance_raw_position(struct instance *base, uint32_t cpu)
{
	struct live_instance *instance = live_instance_of(base);

	guard(&instance->lock);
	return *raw_position_of(instance, cpu);
}

void live_instance_advance_raw(struct instance *base, struct position position)
{
	struct live_instance *instance = live_instance_of(base);
	struct position *served = raw_position_of(instance, stream_id_cpu(position.stream_id));

	guard(&instance->lock);
	if (position_compare(position, *served) > 0)
		*served = position;
}
