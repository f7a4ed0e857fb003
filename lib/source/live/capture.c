// SPDX-License-Identifier: LGPL-2.1-or-later
/* Captured streams: what the log holds, and then what the ring has yet to hand over. */
#include "log/captured.h"
#include "source/live/copy.h"

/* Past those of the copy itself, only resets make it start again. */
#define MAX_TRIES 64

struct capturer {
	struct cpu_buffer *cpu;
	struct captured_stream *captured;
	struct consumer consumer;
	struct follower follower;
	struct copy_request request;
	uint64_t last_count;
	uint64_t latest; /* the time of the newest entry so far */
	struct error *error;
	bool has_explained; /* in @error */
};

static int add_block(void *context, struct block *block)
{
	struct capturer *capturer = context;
	int err = 0;

	capturer->latest = block_last_time(block);
	if (capturer->latest < capturer->request.since) {
		captured_stream_skip(capturer->captured, block);
		block_unref(block);
	} else {
		err = captured_stream_add(capturer->captured, block, capturer->error);
	}
	/* What is later than the moment of open will be cut off, and does not count. */
	if (capturer->last_count && capturer->latest <= capturer->request.now)
		captured_stream_keep_last(capturer->captured, capturer->last_count);
	capturer->has_explained = err;
	return err;
}

static int take_logged(struct capturer *capturer)
{
	int err = 0;

	while (!err && capturer->latest <= capturer->request.until) {
		uint64_t number = capturer->follower.next;
		struct block *block;

		err = log_take(&capturer->cpu->log, &capturer->follower, &number, &block) ?:
			      add_block(capturer, block);
	}
	return err == -EAGAIN ? 0 : err;
}

/* Where the ring cannot be mapped, the only way to see it is to move it to the log. */
static int take_by_draining(struct capturer *capturer)
{
	const struct copy_request *request = &capturer->request;
	struct cpu_buffer *cpu = capturer->cpu;
	struct ring_stats stats = cpu->ledger.seen;
	uint64_t until = MIN(request->now, request->until);
	struct drained drained = { 0 };
	int err = 0;

	if (is_of_last_boot(cpu->instance, cpu->origin.clock_epoch) && stats.queued &&
	    live_of(cpu->instance)->may_map) {
		capturer->has_explained = true;
		return fail(
			capturer->error, -EPERM,
			"instance %s holds the previous boot's trace and cannot be mapped, so this would consume it: mount with nommap to allow that, or read the kernel's own trace file",
			cpu->instance->base.name);
	}
	/* To fail half way would be to consume events for nobody. */
	if (!request->since && request->until == UINT64_MAX && !capturer->last_count)
		err = captured_stream_check_room(capturer->captured,
						 MIN(stats.queued_bytes, cpu->ring->size) +
							 stats.queued * sizeof(struct block_entry),
						 capturer->error);
	capturer->has_explained = err;
	while (!err && !drained.has_caught_up && capturer->latest <= request->until &&
	       (cpu->ledger.logged.index <= stats_written(&stats) || capturer->latest <= until))
		err = cpu_drain(cpu, &capturer->consumer, &drained) ?: take_logged(capturer);
	return err;
}

static int try_to_capture(struct capturer *capturer)
{
	struct cpu_stream *stream = captured_stream_base(capturer->captured);
	struct cpu_buffer *cpu = capturer->cpu;
	int err;

	captured_stream_clear(capturer->captured);
	capturer->latest = 0;
	log_follow(&cpu->log, &capturer->follower, stream);
	stream->first = 0;
	err = take_logged(capturer);
	if (!err && capturer->latest <= capturer->request.until) {
		cpu_unmap(cpu);
		err = cpu_map(cpu) ? cpu_copy(cpu, &capturer->request) : take_by_draining(capturer);
	}
	log_unfollow(&cpu->log, &capturer->follower);
	return err;
}

static int hold(struct cpu_buffer *cpu, const struct subbuf_layout *layout, struct error *error)
{
	int err = cpu_attach(cpu, layout, error);

	cpu->copy_count += !err;
	return err;
}

static void release(struct cpu_buffer *cpu)
{
	if (!cpu)
		return;
	guard(&cpu->lock);
	/* A stream with a backlog is faster without it. */
	if (!--cpu->copy_count && !cpu->follows_mapping)
		cpu_unmap(cpu);
	cpu_detach(cpu);
}

/* Sets @held if the ring is to be released. */
static int capture_cpu(struct capturer *capturer, const struct subbuf_layout *layout,
		       struct cpu_buffer **held)
{
	struct cpu_buffer *cpu = capturer->cpu;
	int err, tries = 0;

	guard(&cpu->lock);
	err = hold(cpu, layout, capturer->error);
	*held = err ? NULL : cpu;
	if (err)
		return err;
	do
		err = try_to_capture(capturer);
	while (err == -EAGAIN && ++tries < MAX_TRIES);

	/* Every CPU ends at one moment, unless its times are not by the present clock. */
	if (capturer->latest <= cpu->ledger.seen.now &&
	    !is_of_last_boot(cpu->instance, cpu->origin.clock_epoch))
		captured_stream_base(capturer->captured)->cut_time = capturer->request.now;
	if (err && !capturer->has_explained)
		return fail_errno(capturer->error, err == -EAGAIN ? -EBUSY : err,
				  "cannot read the ring of cpu%u", cpu->number);
	return err;
}

static bool is_mapped(struct cpu_buffer *cpu)
{
	guard(&cpu->lock);
	return cpu->ring->meta;
}

/*
 * An instance's first mapping costs an RCU grace period, so one ring is always held while the next
 * is mapped. If a stream has the first mapped, it would otherwise wait for that too.
 */
static struct cpu_buffer *hold_another(struct cpu_buffer *cpu, const struct subbuf_layout *layout)
{
	struct live_instance *instance = cpu->instance;
	struct cpu_buffer *other = &instance->cpus[cpu == instance->cpus];

	if (instance->cpu_count < 2 || !is_mapped(cpu))
		return NULL;
	guard(&other->lock);
	if (hold(other, layout, NULL))
		return NULL;
	cpu_map(other);
	return other;
}

int live_capture(struct live_instance *instance, const struct stream_request *request,
		 struct stream_set *ret, struct error *error)
{
	uint64_t since = 0, until = UINT64_MAX;
	struct cpu_buffer *held = NULL;
	int err = 0;

	if (request->span && !ret->is_of_last_boot)
		err = request->span(request->context, ret->clock, ret->now, &since, &until, error);
	for (size_t i = 0; i < instance->cpu_count && !err; i++) {
		struct capturer capturer = { .cpu = &instance->cpus[i],
					     .follower.consumer = &capturer.consumer,
					     .request = { ret->now, since, until, add_block,
							  .context = &capturer },
					     .last_count = request->last_count,
					     .error = error };
		struct cpu_buffer *previous;

		if (!cpu_set_has(&request->cpus, capturer.cpu->number))
			continue;
		capturer.captured =
			captured_stream_create(&instance->base.source->store, capturer.cpu->number);
		err = stream_set_add(ret, captured_stream_base(capturer.captured), error);
		if (err)
			break;
		previous = held ?: hold_another(capturer.cpu, &ret->layout);
		err = capture_cpu(&capturer, &ret->layout, &held);
		release(previous);
		if (ret->is_of_last_boot)
			ret->now = MAX(ret->now, capturer.latest);
	}
	release(held);
	return err;
}
