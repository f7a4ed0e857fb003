/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Samples as a stream of blocks for each CPU, which are logged as a ring's are. A sample and its
 * stacks are always in one block. Any thread may call anything here.
 */
#pragma once

#include "source/sampling/sampler.h"
#include "source/source.h"

/* What the blocks are to be made with. */
struct sample_format {
	uint16_t sample_id, kernel_stack_id, user_stack_id;
	struct trace_clock clock;
	uint32_t clock_epoch;
};

struct sample_hooks {
	/* Drains the sampler. If there is none, it calls sample_streams_rest(). */
	void (*drain)(void *context);
	/* Optional: sees each block before it is logged, and may replace it by a light copy. */
	int (*see_block)(void *context, struct block **block);
	void *context;
};

struct sample_streams;

/*
 * Their sequence numbers are of @run. With @is_transient, they have one reader. NULL if out of
 * memory.
 */
struct sample_streams *sample_streams_create(struct instance *instance, uint64_t run,
					     bool is_transient, const struct sample_hooks *hooks);
void sample_streams_destroy(struct sample_streams *streams);

/* The consumer for a new sampler's channel. No other sampler may be using it. */
struct sample_consumer *sample_streams_consumer(struct sample_streams *streams,
						const struct sample_format *format);
/* No sampler is using it, so nothing is to come from before now. */
void sample_streams_rest(struct sample_streams *streams);

/* An endless stream, for one of the instance's CPUs. NULL if out of memory. */
struct cpu_stream *sample_streams_follow(struct sample_streams *streams, uint32_t cpu,
					 struct consumer *consumer);
/* These two are for such a stream: see struct subscription_ops. */
bool sample_stream_has_more(struct cpu_stream *stream);
void sample_stream_pin(struct cpu_stream *stream, uint64_t number);

/* Adds to @set a stream of what is logged from @since up to the set's now. It does not drain. */
int sample_streams_capture(struct sample_streams *streams, uint32_t cpu, uint64_t since,
			   struct stream_set *set, struct error *error);

void sample_streams_add_losses(struct sample_streams *streams, const struct cpu_set *cpus,
			       struct loss_totals *totals);
