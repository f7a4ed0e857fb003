/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A started trace that has only samples. Any thread may call anything here. */
#pragma once

#include "source/live/program_lookup.h"
#include "source/ringless/ringless.h"

struct ringless_instance {
	struct instance base;
	atomic_uint refs;
	struct samples *samples;
	const struct event_type *sample_type;
	struct program_lookup programs;
	struct trace_clock clock;
	clockid_t clockid;
	bool is_read_once;
	struct pid_list followed;

	pthread_mutex_t lock;
	struct wall_step wall_step; /* the latest */
	struct wall_coverage wall_coverage;

	void (*release)(void *context);
	void *release_context;
};

static inline struct ringless_instance *ringless_instance_of(struct instance *instance)
{
	return container_of(instance, struct ringless_instance, base);
}

/* No two instances of a source have the same @run. */
int ringless_instance_create(struct source *source, const struct ringless_trace *trace,
			     struct sampler_thread *thread, uint64_t run, struct instance **ret,
			     struct error *error);
void ringless_instance_ref(struct instance *base);
void ringless_instance_unref(struct instance *base);

/* Ends the trace if the tasks that it follows have all gone. */
void ringless_check_end(struct ringless_instance *instance);

/* Reads the arguments of the processes met since the last call, if they are wanted. */
int ringless_learn_programs(struct ringless_instance *instance);
