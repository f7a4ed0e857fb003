// SPDX-License-Identifier: LGPL-2.1-or-later
/* Frozen tracks: what the log holds, and then a copy of what the ring has yet to hand over. */
#include "log/frozen.h"
#include "source/live/internal.h"

#define META_TRIES 8

struct freezer {
	struct cpu_buffer *cpu;
	struct frozen_track *frozen;
	struct audience audience;
	struct follower follower;
	uint64_t now, since, until, last_count;
	struct position last;	  /* of the newest entry so far */
	uint64_t taken_by_others; /* since the last drain, and yet to be told */
	struct workbench *bench;
	struct error *error;
	int err;
};

static void add_block(struct freezer *freezer, struct block *block)
{
	freezer->last = block_last_position(block);
	if (freezer->err || freezer->last.time < freezer->since)
		block_unref(block);
	else
		freezer->err = frozen_track_add(freezer->frozen, block, freezer->error);
	/* What is later than the moment of open will be cut off, and does not count. */
	if (freezer->last_count && freezer->last.time <= freezer->now)
		frozen_track_keep_last(freezer->frozen, freezer->last_count);
}

static void take_logged(struct freezer *freezer)
{
	struct block *block;
	uint64_t number;
	int err;

	while (!freezer->err && freezer->last.time <= freezer->until) {
		number = freezer->follower.next;
		err = log_take(&freezer->cpu->log, &freezer->follower, &number, &block);
		if (err) {
			freezer->err = err == -EAGAIN ? 0 : fail_no_memory(freezer->error);
			return;
		}
		add_block(freezer, block);
	}
}

/* Where the ring cannot be mapped, the only way to see it is to move it to the log. */
static void take_by_draining(struct freezer *freezer)
{
	struct cpu_buffer *cpu = freezer->cpu;
	uint64_t until = MIN(freezer->now, freezer->until);
	struct drained drained = { 0 };
	struct ring_stats stats;
	uint64_t goal;

	ring_read_stats(cpu->ring.stats_fd, &stats);
	goal = stats.read + stats.queued;
	/* To fail half way would be to consume events for nobody. */
	if (!freezer->since && freezer->until == UINT64_MAX && !freezer->last_count)
		freezer->err =
			frozen_track_check_room(freezer->frozen,
						MIN(stats.queued_bytes, cpu->ring.size) +
							stats.queued * sizeof(struct block_entry),
						freezer->error);
	while (!freezer->err && !drained.has_caught_up &&
	       (cpu->ledger.read <= goal || freezer->last.time <= until) &&
	       freezer->last.time <= freezer->until) {
		int err = cpu_drain(cpu, &freezer->audience, &drained);

		if (err)
			freezer->err = fail_errno(freezer->error, err,
						  "cannot read the ring of cpu%u", cpu->number);
		take_logged(freezer);
	}
}

static void flush(struct freezer *freezer)
{
	struct block *block;

	if (workbench_finish(freezer->cpu, freezer->bench, &block))
		freezer->err = freezer->err ?: fail_no_memory(freezer->error);
	if (block) {
		block_continue_from(block, freezer->last);
		add_block(freezer, block);
	}
}

static int compare_headers(const void *left, const void *right)
{
	const struct ring_header *a = left, *b = right;

	if (a->time != b->time)
		return a->time < b->time ? -1 : 1;
	return a->id < b->id ? -1 : 1;
}

/*
 * The meta page is out of date if somebody has consumed with read() while the ring was mapped. Only
 * consuming would refresh it, so then the reader sub-buffer is not known.
 */
static bool find_reader(struct ring *ring, struct ring_stats *stats, uint32_t *id, uint32_t *taken)
{
	for (int tries = 0; tries < META_TRIES; tries++) {
		uint64_t read = ring->meta->read;

		*id = ring->meta->reader_id % ring->subbuf_count;
		*taken = ring->meta->reader_read;
		ring_read_stats(ring->stats_fd, stats);
		if (stats->read == read)
			return true;
	}
	*id = UINT32_MAX;
	return false;
}

static size_t list_subbufs(const struct ring *ring, uint32_t reader_id, struct ring_header *headers)
{
	size_t count = 0;

	for (uint32_t id = 0; id < ring->subbuf_count; id++) {
		headers[count] = ring_header(ring, id);
		count += headers[count].len && id != reader_id;
	}
	qsort(headers, count, sizeof(*headers), compare_headers);
	return count;
}

static bool copy(struct freezer *freezer, struct ring_header header, struct slice *ret)
{
	struct subbuf subbuf;

	if (!ring_copy(&freezer->cpu->ring, header, (uint8_t *)freezer->bench->page.data, &subbuf))
		return false;
	*ret = subbuf.records;
	return true;
}

static void add_records(struct freezer *freezer, struct slice records)
{
	struct builder *builder = freezer->bench->builder;

	if (records.len && freezer->taken_by_others) {
		builder_add_gap(builder,
				(struct gap){ freezer->taken_by_others, LOSS_OTHER_CONSUMER },
				slice_first_time(freezer->cpu->ring.layout.abi, records));
		freezer->taken_by_others = 0;
	}
	builder_add_slice(builder, records);
}

/* A loss that no event follows yet. */
static void add_last_gap(struct freezer *freezer, enum loss_cause cause, uint64_t lost)
{
	struct block *block;

	if (!lost || freezer->err)
		return;
	block = block_of_gap(&freezer->cpu->origin, (struct gap){ lost, cause },
			     MAX(freezer->now, freezer->last.time));
	if (!block) {
		freezer->err = fail_no_memory(freezer->error);
		return;
	}
	block_continue_from(block, freezer->last);
	add_block(freezer, block);
}

/* What overran between the reader sub-buffer and the oldest of the others. */
static uint64_t count_overrun(const struct cpu_buffer *cpu, const struct ring_stats *before)
{
	struct ring_stats after;

	ring_read_stats(cpu->ring.stats_fd, &after);
	if (after.overrun != before->overrun)
		return LOST_UNKNOWN;
	return cpu->ledger.overrun_is_partial && after.overrun == cpu->ledger.overrun ?
		       0 :
		       ledger_unreported(&cpu->ledger, after.overrun);
}

/*
 * The writer reuses sub-buffers oldest first, and so do we copy them. One that it has taken since
 * the list was made is a gap; any that is still as listed has lost none of those after it.
 */
static void copy_listed(struct freezer *freezer, const struct ring_header *headers, size_t count,
			const struct ring_stats *stats, bool knows_reader)
{
	struct builder *builder = freezer->bench->builder;
	struct abi abi = freezer->cpu->ring.layout.abi;
	uint64_t lost = 0, logged_until = freezer->last.time;
	struct slice records;

	for (size_t i = 0; i < count && !freezer->err; i++) {
		if (i + 1 < count && headers[i + 1].time < freezer->since)
			continue;
		if (!copy(freezer, headers[i], &records)) {
			lost = LOST_UNKNOWN;
			continue;
		}
		if (!i)
			lost = count_overrun(freezer->cpu, stats);
		if (!knows_reader)
			slice_skip_until(abi, &records, logged_until);
		if (lost)
			builder_add_gap(builder, (struct gap){ lost, LOSS_OVERRUN },
					slice_first_time(abi, records));
		lost = 0;
		if (headers[i].time > freezer->until)
			break;
		add_records(freezer, records);
		if (builder_size(builder) >= BLOCK_TARGET_SIZE)
			flush(freezer);
	}
	flush(freezer);
	add_last_gap(freezer, LOSS_OVERRUN, lost);
}

static void copy_ring(struct freezer *freezer)
{
	struct cpu_buffer *cpu = freezer->cpu;
	struct ring *ring = &cpu->ring;
	auto_free struct ring_header *headers = calloc(ring->subbuf_count, sizeof(*headers));
	uint32_t reader_id, taken;
	struct ring_stats stats;
	struct slice records;
	bool knows_reader;
	size_t count;

	freezer->bench = headers ? workbench_take(cpu) : NULL;
	if (!freezer->bench) {
		freezer->err = fail_no_memory(freezer->error);
		return;
	}
	knows_reader = find_reader(ring, &stats, &reader_id, &taken);
	freezer->taken_by_others = stats.read - MIN(stats.read, cpu->ledger.read);
	count = list_subbufs(ring, reader_id, headers);
	/* After the list: the writer may be in this one until it has moved to one of those. */
	if (knows_reader && copy(freezer, ring_header(ring, reader_id), &records) &&
	    slice_skip(ring->layout.abi, &records, taken))
		add_records(freezer, records);
	copy_listed(freezer, headers, count, &stats, knows_reader);
	add_last_gap(freezer, LOSS_OTHER_CONSUMER, freezer->taken_by_others);
	workbench_return(cpu, freezer->bench);
}

static int freeze_cpu(struct freezer *freezer, const struct subbuf_layout *layout)
{
	struct track *track = frozen_track_base(freezer->frozen);
	struct cpu_buffer *cpu = freezer->cpu;
	struct ring_stats stats;

	guard(&cpu->lock);
	freezer->err = cpu_attach(cpu, layout, false, freezer->error);
	if (freezer->err)
		return freezer->err;
	freezer->follower.audience = &freezer->audience;
	log_follow(&cpu->log, &freezer->follower, track);
	track->first = 0;
	take_logged(freezer);

	if (!freezer->err && freezer->last.time <= freezer->until) {
		freezer->last = cpu->last.era == cpu->origin.era ? cpu->last : freezer->last;
		if (cpu->ring.meta)
			copy_ring(freezer);
		else
			take_by_draining(freezer);
	}
	ring_read_stats(cpu->ring.stats_fd, &stats);
	add_last_gap(freezer, LOSS_DROPPED,
		     stats.dropped - MIN(stats.dropped, cpu->ledger.dropped));

	/*
	 * Every CPU ends at one moment, unless its times are not to be compared with the
	 * clock's.
	 */
	if (freezer->last.time <= stats.now)
		track->cut_time = freezer->now;
	log_unfollow(&cpu->log, &freezer->follower);
	cpu_detach(cpu);
	return freezer->err;
}

int live_freeze(struct live_instance *instance, const struct track_request *request,
		struct track_set *ret, struct error *error)
{
	uint64_t since = 0, until = UINT64_MAX;
	int err = 0;

	if (request->span)
		err = request->span(request->context, ret->clock, ret->now, &since, &until, error);
	for (size_t i = 0; i < instance->cpu_count && !err; i++) {
		struct freezer freezer = { .cpu = &instance->cpus[i],
					   .now = ret->now,
					   .since = since,
					   .until = until,
					   .last_count = request->last_count,
					   .error = error };

		if (!cpu_set_has(&request->cpus, freezer.cpu->number))
			continue;
		freezer.frozen =
			frozen_track_create(&live_of(instance)->store, freezer.cpu->number);
		err = track_set_add(ret, frozen_track_base(freezer.frozen), error);
		err = err ?: freeze_cpu(&freezer, &ret->layout);
	}
	return err;
}
