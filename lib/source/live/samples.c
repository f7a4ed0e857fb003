// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/live/samples.h"

#include "source/live/instance.h"

/* A task that is older than the trace may show in no event but its samples. */
static int feed_tasks(void *context, struct block **block)
{
	struct live_instance *instance = context;

	if (!(*block)->task_count)
		return 0;
	return task_feed_block(&instance->task_feed, block, 0,
			       &(struct fed_cpu){ .now = block_last_time(*block) });
}

static int create_samples(struct live_instance *instance)
{
	struct samples_options options = { instance->sampler_thread, instance->first_run,
					   instance->is_read_once, .see_block = feed_tasks,
					   .context = instance };

	if (!instance->base.objects)
		instance->base.objects = objects_create();
	if (instance->base.objects && !instance->samples)
		instance->samples = samples_create(&instance->base, &options);
	return instance->samples ? 0 : -ENOMEM;
}

int live_expect_samples(struct instance *base, const struct generic_counter *counter,
			struct error *error)
{
	struct live_instance *instance = live_instance_of(base);
	const struct event_type *type;
	int err;

	if (create_samples(instance))
		return fail_no_memory(error);
	err = samples_add_type(base->source->catalog, counter, &type, error);
	if (err)
		return err;
	type_set_add(&instance->met_types, type);
	type_set_add(&instance->group.builders->formats->met_types, type);
	return 0;
}

int live_start_sampling(struct instance *base, const struct samples_request *request,
			struct error *error)
{
	struct live_instance *instance = live_instance_of(base);
	struct instance_settings settings = settings_read(&instance->group.tracker);

	return samples_start(instance->samples, request, settings.clock, settings.clock_epoch,
			     error);
}

void live_stop_sampling(struct instance *base)
{
	struct samples *samples = live_instance_of(base)->samples;

	if (samples)
		samples_stop(samples);
}

int live_expect_whole_stacks(struct instance *base, struct error *error)
{
	struct live_instance *instance = live_instance_of(base);
	struct catalog *catalog = base->source->catalog;
	const struct event_type *type;
	uint16_t id;

	if (instance->group.whole_stacks)
		return 0;
	if (!own_type_find(catalog, "ftrace", "user_stack", &id)) {
		int err = user_stack_add_type(catalog, "ftrace", id, error);

		if (err)
			return err;
	}
	type = catalog_find(catalog, id, UINT32_MAX);
	type_set_add(&instance->met_types, type);
	type_set_add(&instance->group.builders->formats->met_types, type);
	if (!base->objects)
		base->objects = objects_create();
	if (base->objects)
		instance->group.whole_stacks =
			whole_stacks_create(base, type, instance->sampler_thread);
	return instance->group.whole_stacks ? 0 : fail_no_memory(error);
}

int live_start_whole_stacks(struct instance *base, const struct whole_stacks_request *request,
			    struct error *error)
{
	struct cpu_group *group = &live_instance_of(base)->group;
	struct instance_settings settings = settings_read(&group->tracker);

	return whole_stacks_start(group->whole_stacks, request, settings.clock,
				  settings.clock_epoch, error);
}

void live_stop_whole_stacks(struct instance *base)
{
	struct whole_stacks *stacks = live_instance_of(base)->group.whole_stacks;

	if (stacks)
		whole_stacks_stop(stacks);
}
