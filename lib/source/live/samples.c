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
