// SPDX-License-Identifier: LGPL-2.1-or-later
/* Frozen tracks: what the log holds, and then what the ring has yet to hand over. */
#include "log/frozen.h"
#include "source/live/copy.h"

/* Past those of the copy itself, only resets make it start again. */
#define MAX_TRIES 64

struct freezer {
	struct cpu_buffer *cpu;
	struct frozen_track *frozen;
	struct audience audience;
	struct follower follower;
	struct copy_request request;
	uint64_t last_count;
	uint64_t latest; /* the time of the newest entry so far */
	struct error *error;
	bool has_explained; /* in @error */
};

static int add_block(void *context, struct block *block)
{
	struct freezer *freezer = context;
	int err = 0;

	freezer->latest = block_last_time(block);
	if (freezer->latest < freezer->request.since) {
		frozen_track_skip(freezer->frozen, block);
		block_unref(block);
	} else {
		err = frozen_track_add(freezer->frozen, block, freezer->error);
	}
	/* What is later than the moment of open will be cut off, and does not count. */
	if (freezer->last_count && freezer->latest <= freezer->request.now)
		frozen_track_keep_last(freezer->frozen, freezer->last_count);
	freezer->has_explained = err;
	return err;
}

static int take_logged(struct freezer *freezer)
{
	int err = 0;

	while (!err && freezer->latest <= freezer->request.until) {
		uint64_t number = freezer->follower.next;
		struct block *block;

		err = log_take(&freezer->cpu->log, &freezer->follower, &number, &block) ?:
			      add_block(freezer, block);
	}
	return err == -EAGAIN ? 0 : err;
}

/* Where the ring cannot be mapped, the only way to see it is to move it to the log. */
static int take_by_draining(struct freezer *freezer)
{
	const struct copy_request *request = &freezer->request;
	struct cpu_buffer *cpu = freezer->cpu;
	struct ring_stats stats = cpu->ledger.seen;
	uint64_t until = MIN(request->now, request->until);
	struct drained drained = { 0 };
	int err = 0;

	if (is_of_last_boot(cpu->instance, cpu->origin.era) && stats.queued &&
	    live_of(cpu->instance)->may_map) {
		freezer->has_explained = true;
		return fail(
			freezer->error, -EPERM,
			"instance %s holds the previous boot's trace and cannot be mapped, so this would consume it: mount with nommap to allow that, or read the kernel's own trace file",
			cpu->instance->base.name);
	}
	/* To fail half way would be to consume events for nobody. */
	if (!request->since && request->until == UINT64_MAX && !freezer->last_count)
		err = frozen_track_check_room(freezer->frozen,
					      MIN(stats.queued_bytes, cpu->ring->size) +
						      stats.queued * sizeof(struct block_entry),
					      freezer->error);
	freezer->has_explained = err;
	while (!err && !drained.has_caught_up && freezer->latest <= request->until &&
	       (cpu->ledger.logged.index <= stats_written(&stats) || freezer->latest <= until))
		err = cpu_drain(cpu, &freezer->audience, &drained) ?: take_logged(freezer);
	return err;
}

static int try_to_freeze(struct freezer *freezer)
{
	struct track *track = frozen_track_base(freezer->frozen);
	struct cpu_buffer *cpu = freezer->cpu;
	int err;

	frozen_track_clear(freezer->frozen);
	freezer->latest = 0;
	log_follow(&cpu->log, &freezer->follower, track);
	track->first = 0;
	err = take_logged(freezer);
	if (!err && freezer->latest <= freezer->request.until) {
		cpu_unmap(cpu);
		err = cpu_map(cpu) ? cpu_copy(cpu, &freezer->request) : take_by_draining(freezer);
	}
	log_unfollow(&cpu->log, &freezer->follower);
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
static int freeze_cpu(struct freezer *freezer, const struct subbuf_layout *layout,
		      struct cpu_buffer **held)
{
	struct cpu_buffer *cpu = freezer->cpu;
	int err, tries = 0;

	guard(&cpu->lock);
	err = hold(cpu, layout, freezer->error);
	*held = err ? NULL : cpu;
	if (err)
		return err;
	do
		err = try_to_freeze(freezer);
	while (err == -EAGAIN && ++tries < MAX_TRIES);

	/* Every CPU ends at one moment, unless its times are not by the present clock. */
	if (freezer->latest <= cpu->ledger.seen.now &&
	    !is_of_last_boot(cpu->instance, cpu->origin.era))
		frozen_track_base(freezer->frozen)->cut_time = freezer->request.now;
	if (err && !freezer->has_explained)
		return fail_errno(freezer->error, err == -EAGAIN ? -EBUSY : err,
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

int live_freeze(struct live_instance *instance, const struct track_request *request,
		struct track_set *ret, struct error *error)
{
	uint64_t since = 0, until = UINT64_MAX;
	struct cpu_buffer *held = NULL;
	int err = 0;

	if (request->span && !ret->is_of_last_boot)
		err = request->span(request->context, ret->clock, ret->now, &since, &until, error);
	for (size_t i = 0; i < instance->cpu_count && !err; i++) {
		struct freezer freezer = { .cpu = &instance->cpus[i],
					   .follower.audience = &freezer.audience,
					   .request = { ret->now, since, until, add_block,
							.context = &freezer },
					   .last_count = request->last_count,
					   .error = error };
		struct cpu_buffer *previous;

		if (!cpu_set_has(&request->cpus, freezer.cpu->number))
			continue;
		freezer.frozen =
			frozen_track_create(&live_of(instance)->store, freezer.cpu->number);
		err = track_set_add(ret, frozen_track_base(freezer.frozen), error);
		if (err)
			break;
		previous = held ?: hold_another(freezer.cpu, &ret->layout);
		err = freeze_cpu(&freezer, &ret->layout, &held);
		release(previous);
		if (ret->is_of_last_boot)
			ret->now = MAX(ret->now, freezer.latest);
	}
	release(held);
	return err;
}
