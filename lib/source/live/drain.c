// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Moves events from a ring to its log, and accounts for those that will never come. The kernel
 * flags only overruns; the other losses show as its counters parting from our ledger.
 */
#include "source/live/internal.h"

#define STATS_INTERVAL (50 * MSEC)

/* A write to `trace` is notified this long after the reset that it causes, at most. */
#define NOTIFY_DELAY (500 * MSEC)

struct drain {
	struct cpu_buffer *cpu;
	const struct audience *audience;
	struct workbench *bench;
	int err;
};

static void flush(struct drain *drain)
{
	struct cpu_buffer *cpu = drain->cpu;
	struct block *block;
	int err = workbench_finish(cpu, drain->bench, &block);

	if (block) {
		block->seen_at = monotonic_now();
		block_continue_from(block, cpu->last);
		cpu->last = block_last_position(block);
		err = log_append(&cpu->log, block, drain->audience);
	}
	cpu->ledger.owes_gap |= err != 0;
	drain->err = drain->err ?: err;
}

static uint64_t latest_time(const struct drain *drain)
{
	uint32_t count;
	const struct block_entry *entries = builder_entries(drain->bench->builder, &count);
	const struct cpu_buffer *cpu = drain->cpu;

	return count				? entries[count - 1].time :
	       cpu->last.era == cpu->origin.era ? cpu->last.time :
						  0;
}

static void add_gap(struct drain *drain, enum loss_cause cause, uint64_t lost, uint64_t time)
{
	builder_add_gap(drain->bench->builder, (struct gap){ lost, cause },
			MAX(time, latest_time(drain)));
}

/* When a gap that no event follows yet is noticed: now, or just before what is queued. */
static uint64_t time_noticed(const struct ring_stats *stats)
{
	return stats->queued ? MIN(stats->oldest_time, stats->now) :
			       stats->now - MIN(stats->now, USEC);
}

/* @latest is a time that the gap must not be after. */
static void note_reset(struct drain *drain, uint64_t latest)
{
	struct cpu_buffer *cpu = drain->cpu;
	struct ring_stats stats;

	flush(drain);
	cpu->origin = instance_read_clock(cpu->instance, cpu->number);
	cpu->ledger = (struct ledger){ .is_open = true };
	cpu->reset_at = monotonic_now();
	formats_expire(&live_of(cpu->instance)->formats);
	ring_read_stats(cpu->ring.stats_fd, &stats);

	builder_start(drain->bench->builder, &cpu->origin);
	/* What is queued may be in the reader sub-buffer, whose time the statistics ignore. */
	add_gap(drain, LOSS_RESET, LOST_UNKNOWN,
		stats.queued ? 0 : MIN(latest, time_noticed(&stats)));
	flush(drain);
	log_hide(&cpu->log, LOSS_RESET,
		 (struct position){ cpu->origin.era, MIN(latest, time_noticed(&stats)), cpu->number,
				    0 });
}

uint64_t ledger_unreported(const struct ledger *ledger, uint64_t overrun)
{
	if (ledger->overrun_is_partial)
		return LOST_UNKNOWN;
	return overrun - MIN(overrun, ledger->overrun);
}

/*
 * A flag's own count is missing if it did not fit. The counter then fills in, and may include a
 * later gap's events: that gap gets only the rest, so that the total is exact.
 */
static void note_overrun(struct drain *drain, uint64_t stored, uint64_t overrun, uint64_t time)
{
	struct ledger *ledger = &drain->cpu->ledger;
	uint64_t lost = MIN(stored, ledger_unreported(ledger, overrun));

	ledger->overrun = ledger->overrun_is_partial ? overrun : ledger->overrun + lost;
	ledger->overrun_is_partial = false;
	add_gap(drain, LOSS_OVERRUN, lost, time);
}

static void note_drops(struct drain *drain, uint64_t time)
{
	struct ledger *ledger = &drain->cpu->ledger;

	if (ledger->drops_due)
		add_gap(drain, LOSS_DROPPED, ledger->drops_due, time);
	ledger->dropped += ledger->drops_due;
	ledger->drops_due = 0;
}

static void skip_events(struct abi abi, struct slice *slice, uint64_t count)
{
	struct bytes payload;

	while (count-- && slice_next(abi, slice, &payload) == WALK_EVENT)
		continue;
}

/* The kernel handed out another number of events than the @count in @read. */
static void settle_difference(struct drain *drain, const struct ring_read *read, uint64_t count)
{
	struct cpu_buffer *cpu = drain->cpu;
	struct slice records = read->subbuf.records;
	struct abi abi = cpu->ring.layout.abi;
	uint64_t time = slice_first_time(abi, records), expected = cpu->ledger.read + count;
	struct ring_stats stats;

	builder_undo_slice(drain->bench->builder);
	if (!count) {
		ring_read_stats(cpu->ring.stats_fd, &stats);
		time = time_noticed(&stats);
	}
	if (read->read > expected) {
		add_gap(drain, LOSS_OTHER_CONSUMER, read->read - expected, time);
		cpu->shared_at = monotonic_now();
	} else if (read->is_mapped && read->read >= cpu->ledger.read) {
		skip_events(abi, &records, expected - read->read); /* reported lost already */
	} else {
		note_reset(drain, time);
	}
	builder_add_slice(drain->bench->builder, records);
}

static void take(struct drain *drain, const struct ring_read *read)
{
	struct builder *builder = drain->bench->builder;
	struct cpu_buffer *cpu = drain->cpu;
	const struct subbuf *subbuf = &read->subbuf;
	uint64_t time = slice_first_time(cpu->ring.layout.abi, subbuf->records);
	int count = SLICE_DAMAGED;

	/* A flag from after a reset must not be set against the ledger from before it. */
	if (subbuf->follows_loss && read->has_counts && read->overrun < cpu->ledger.overrun)
		note_reset(drain, time);
	if (subbuf->follows_loss)
		note_overrun(drain, subbuf->lost, read->overrun, time);
	if (subbuf->records.len && cpu->ledger.read >= cpu->ledger.drops_after)
		note_drops(drain, time);
	if (read->is_damaged)
		builder_add_damage(builder, "the kernel gave a malformed sub-buffer",
				   latest_time(drain));
	else
		count = builder_add_slice(builder, subbuf->records);
	if (read->has_counts && count != SLICE_DAMAGED && read->read != cpu->ledger.read + count)
		settle_difference(drain, read, count);
	cpu->ledger.read = read->has_counts ? read->read : cpu->ledger.read + MAX(count, 0);
}

/* Losses that no sub-buffer will tell of. */
static void note_unflagged(struct drain *drain, const struct ring_read *last)
{
	struct cpu_buffer *cpu = drain->cpu;
	struct ledger *ledger = &cpu->ledger;
	struct ring_stats stats;

	cpu->stats_at = monotonic_now();
	if (ring_read_stats(cpu->ring.stats_fd, &stats))
		return;
	/* A full ring drops what comes after all that it holds. */
	if (stats.dropped > ledger->dropped && (!ledger->drops_due || !stats.queued)) {
		ledger->drops_due = stats.dropped - ledger->dropped;
		ledger->drops_after = stats.read + stats.queued;
	}
	if (stats.queued)
		return;
	note_drops(drain, time_noticed(&stats));
	if (!last->is_last)
		return;
	/* Nothing is queued, so another consumer has had the sub-buffer with the flag. */
	ledger->overrun_is_partial = false;
	if (last->overrun > ledger->overrun)
		note_overrun(drain, LOST_UNKNOWN, last->overrun, time_noticed(&stats));
}

/* When somebody wrote to trace or trace_clock, if that is news and no reset explains it; else 0. */
static uint64_t take_clearing(struct cpu_buffer *cpu)
{
	uint64_t cleared_at = cpu->instance->cleared_at;

	if (cleared_at <= cpu->checked_hint_at)
		return 0;
	cpu->checked_hint_at = cleared_at;
	if (cleared_at > cpu->reset_at + NOTIFY_DELAY ||
	    instance_read_clock(cpu->instance, 0).era != cpu->origin.era)
		return cleared_at;
	return 0;
}

/* Another consumer can bring the counters back up, from a reset, before we see them fall. */
static void note_masked_reset(struct drain *drain, uint64_t cleared_at)
{
	struct cpu_buffer *cpu = drain->cpu;
	struct ledger before = cpu->ledger;
	struct ring_stats stats;

	if (cpu->reset_at > cleared_at || cleared_at > cpu->shared_at + NOTIFY_DELAY)
		return;
	note_reset(drain, UINT64_MAX);
	ring_read_stats(cpu->ring.stats_fd, &stats);
	cpu->ledger.read = before.read;
	cpu->ledger.overrun = MIN(before.overrun, stats.overrun);
	cpu->ledger.dropped = MIN(before.dropped, stats.dropped);
}

static int read_ring(struct drain *drain, struct ring_read *read)
{
	struct cpu_buffer *cpu = drain->cpu;
	int err = ring_next(&cpu->ring, (uint8_t *)drain->bench->page.data,
			    !builder_size(drain->bench->builder), read);

	if (read->was_reset)
		note_reset(drain, UINT64_MAX);
	else if (!err)
		take(drain, read);
	read->is_last |= err != 0;

	/* A CPU that has never been online has no buffer yet. */
	return err == -ENODEV ? 0 : err;
}

int cpu_drain(struct cpu_buffer *cpu, const struct audience *audience, struct drained *ret)
{
	struct drain drain = { cpu, audience, workbench_take(cpu), 0 };
	uint64_t start = monotonic_now(), read_before = cpu->ledger.read, cleared_at;
	struct ring_read read = { 0 };
	int err = 0;

	*ret = (struct drained){ 0 };
	if (!drain.bench)
		return -ENOMEM;
	/* A reset shows in the counters, unless they were zero anyway. */
	cleared_at = take_clearing(cpu);
	if (cleared_at && !cpu->ledger.read)
		note_reset(&drain, UINT64_MAX);
	if (cpu->ledger.owes_gap)
		add_gap(&drain, LOSS_SLOW_READER, LOST_UNKNOWN, 0);
	cpu->ledger.owes_gap = false;

	while (!read.is_last && builder_size(drain.bench->builder) < BLOCK_TARGET_SIZE) {
		err = read_ring(&drain, &read);
		if (cpu->ledger.read != read_before &&
		    (read.is_last || start > cpu->stats_at + STATS_INTERVAL))
			note_unflagged(&drain, &read);
	}
	if (cleared_at)
		note_masked_reset(&drain, cleared_at);
	*ret = (struct drained){ builder_size(drain.bench->builder), read.is_last };
	flush(&drain);
	workbench_return(cpu, drain.bench);

	if (read.is_last)
		cpu->empty_at = start;
	else
		cpu->instance->backlog_at = monotonic_now();
	return err ?: drain.err;
}

/* What was lost before somebody else's reading is no gap in what we hold. */
static void open_ledger(struct ledger *ledger, const struct ring_stats *stats)
{
	*ledger = (struct ledger){ .is_open = true, .read = stats->read };
	if (stats->read) {
		ledger->overrun = stats->overrun;
		ledger->overrun_is_partial = stats->overrun && stats->queued;
		ledger->dropped = stats->dropped;
	}
}

static void reconcile(struct drain *drain, bool has_changed)
{
	struct cpu_buffer *cpu = drain->cpu;
	struct ledger *ledger = &cpu->ledger;
	bool was_reset = ring_notice_reset(&cpu->ring);
	struct ring_stats stats;
	uint64_t written;

	drain->err = ring_read_stats(cpu->ring.stats_fd, &stats);
	if (drain->err)
		return;
	ring_map_if_caught_up(&cpu->ring, &stats);
	written = stats.queued + stats.overrun + stats.read;
	was_reset |= stats.read < ledger->read || stats.overrun < ledger->overrun ||
		     (!ledger->read && written < ledger->written);

	if (ledger->is_open && (was_reset || has_changed)) {
		note_reset(drain, UINT64_MAX);
		open_ledger(ledger, &stats);
	} else if (!ledger->is_open) {
		open_ledger(ledger, &stats);
	}
	ledger->written = written;
	if (cpu->ring_users == 1)
		cpu->written_at_tick = written + stats.dropped;
}

int cpu_attach(struct cpu_buffer *cpu, const struct subbuf_layout *layout, bool consumes,
	       struct error *error)
{
	struct live_instance *instance = cpu->instance;
	struct drain drain = { cpu, NULL, NULL, 0 };
	bool has_changed = false;
	int err;

	if (!cpu->ring_users) {
		struct block_origin origin = instance_clock(instance, cpu->number);

		has_changed =
			layout->size != cpu->ring.layout.size || origin.era != cpu->origin.era;
		err = ring_open(&cpu->ring, instance->dir, origin.cpu, layout,
				live_of(instance)->may_map, error);
		if (err)
			return err;
		if (!cpu->ledger.is_open)
			cpu->origin = origin;
		cpu->checked_hint_at = monotonic_now();
		log_set_ring_size(&cpu->log, cpu->ring.size);
	}
	cpu->ring_users++;
	if (!consumes)
		ring_map(&cpu->ring);

	drain.bench = workbench_take(cpu);
	if (drain.bench) {
		reconcile(&drain, has_changed);
		workbench_return(cpu, drain.bench);
	}
	if (drain.bench && !drain.err)
		return 0;
	cpu_detach(cpu);
	return fail_errno(error, drain.err ?: -ENOMEM, "cannot read the ring of cpu%u",
			  cpu->number);
}

void cpu_detach(struct cpu_buffer *cpu)
{
	if (!--cpu->ring_users)
		ring_close(&cpu->ring);
}
