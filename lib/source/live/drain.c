// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Consumes a ring, a block at a time, between two samples of its counters.
 *
 * The mapping gives the counters with each sub-buffer. But the kernel steps through every event
 * that it hands over that way, where read() swaps a whole sub-buffer. So a large backlog is read()
 * first, and the ring is mapped when that is nearly done.
 */
#include "source/live/internal.h"

#define LARGE_BACKLOG (2 * MIB)

struct drain {
	struct cpu_buffer *cpu;
	struct ring *ring;
	struct workbench *bench;
	struct ring_stats latest; /* the last sample, less what we have consumed since */
	int64_t expected;	  /* how many events it is worth asking for */
	size_t size;
};

/*
 * Some kernels log a warning if GET_READER finds only events that are yet to be committed, so the
 * last few are left to read(). And under a coarse clock, a reused sub-buffer looks as it did.
 */
static bool should_swap(const struct drain *drain)
{
	return drain->ring->meta && drain->expected > RING_MAX_UNCOMMITTED &&
	       !trace_clock_is_coarse(drain->cpu->origin.clock) &&
	       !ledger_is_in_doubt(&drain->cpu->ledger);
}

/* The commit word may be ahead of what GET_READER marks consumed: those events come next time. */
static int take_mapped(struct drain *drain, struct take *take, uint8_t *page)
{
	struct ring *ring = drain->ring;
	struct subbuf *subbuf = &take->subbuf;
	struct ring_reader reader;
	int err = ring->ops->get_reader(ring);

	if (err)
		return err;
	reader = ring_reader(ring);
	/* The copy fails if another consumer has given the sub-buffer back to the writer. */
	if (ring_copy(ring, ring_header(ring, reader.id), page, subbuf) &&
	    subbuf->records.len >= reader.consumed)
		subbuf->records.len = reader.consumed;
	else
		*subbuf = (struct subbuf){ 0 };
	take->is_flagged_in_meta = reader.lost && !subbuf->follows_loss;
	if (take->is_flagged_in_meta) {
		subbuf->follows_loss = true;
		subbuf->lost = reader.lost;
	}
	take->is_mapped = take->has_after = true;
	take->after = drain->latest;
	take->after.read = reader.read;
	take->after.overrun = reader.overrun;
	take->after.queued = reader.entries - reader.read - reader.overrun;
	return 0;
}

static int take_read(struct drain *drain, struct take *take, uint8_t *page)
{
	const struct subbuf_layout *layout = &drain->ring->layout;
	ssize_t got = drain->ring->ops->read(drain->ring, page);

	if (got < 0)
		return (int)got;
	take->is_damaged = !subbuf_parse(layout, page, &take->subbuf) ||
			   layout->data_offset + take->subbuf.records.len > (size_t)got;
	return 0;
}

static void count_events(struct drain *drain, struct take *take)
{
	int count = take->is_damaged ? SLICE_DAMAGED :
				       slice_count(drain->ring->layout.abi, take->subbuf.records);

	take->events = MAX(count, 0);
	take->is_damaged = count == SLICE_DAMAGED;
	/* Torn by another consumer, a mapped one is no fault of the kernel's. */
	take->is_damaged &= !take->is_mapped;
	if (take->is_damaged)
		error_log_add(live_of(drain->cpu->instance)->source.log,
			      "cpu%u: the kernel gave a malformed sub-buffer", drain->cpu->number);
}

static void note_consumed(struct drain *drain, const struct take *take)
{
	struct ring_stats *latest = &drain->latest;
	int64_t gone = take->events;

	if (take->is_mapped) {
		gone = (int64_t)c_narrow(take->after.read + take->after.overrun - latest->read -
						 latest->overrun,
					 drain->ring->layout.abi.long_size, true);
		*latest = take->after;
	} else {
		latest->read += gone;
		latest->queued -= gone;
	}
	drain->expected = gone > 0 ? drain->expected - gone : 0;
	drain->size += take->subbuf.records.len;
}

/* The sooner after an overrun or another consumer the counters are read, the more they say. */
static void sample_if_disturbed(struct drain *drain, struct take *take)
{
	if (!take->subbuf.follows_loss &&
	    (take->is_mapped || !ledger_is_shared(&drain->cpu->ledger)))
		return;
	if (ring_sample(drain->ring, &drain->latest))
		return;
	if (take->subbuf.follows_loss)
		drain->expected = (int64_t)drain->latest.queued;
	if (!take->is_mapped)
		take->after = drain->latest;
	take->has_after = true;
}

static int take_next(struct drain *drain)
{
	struct workbench *bench = drain->bench;
	struct take *take = &bench->takes[bench->take_count];
	uint8_t *page = (uint8_t *)bench->pages.data + bench->take_count * drain->ring->layout.size;
	int err;

	*take = (struct take){ .before = drain->latest };
	err = (should_swap(drain) ? take_mapped : take_read)(drain, take, page);
	if (err) {
		drain->expected = 0;
		/* A CPU that has never been online has no buffer yet. */
		return err == -EAGAIN || err == -ENODEV ? 0 : err;
	}
	bench->take_count++;
	count_events(drain, take);
	note_consumed(drain, take);
	sample_if_disturbed(drain, take);
	return 0;
}

/* It does not chase the writer: that is slow, and has been seen to lose events. */
static bool wants_more(const struct drain *drain)
{
	const struct workbench *bench = drain->bench;
	size_t count = bench->take_count;

	if (drain->expected <= 0 || count == workbench_max_takes(&drain->ring->layout))
		return false;
	/* Where a sub-buffer stands can depend on whether the next is flagged. */
	return drain->size + drain->ring->layout.size / 2 < BLOCK_TARGET_SIZE || count < 2 ||
	       bench->takes[count - 1].subbuf.follows_loss;
}

static void settle(struct drain *drain)
{
	struct workbench *bench = drain->bench;

	/* If this fails, what we consumed is taken to be all that was. */
	ring_sample(drain->ring, &drain->latest);
	if (bench->take_count && !bench->takes[bench->take_count - 1].has_after) {
		bench->takes[bench->take_count - 1].after = drain->latest;
		bench->takes[bench->take_count - 1].has_after = true;
	}
	drain->cpu->owes_reset = ledger_settle(&drain->cpu->ledger, bench->takes, bench->take_count,
					       drain->latest, monotonic_now());
}

int cpu_drain(struct cpu_buffer *cpu, const struct consumer *consumer, struct drained *ret)
{
	struct drain drain = { .cpu = cpu, .ring = cpu->ring };
	struct gap gaps[LEDGER_MAX_GAPS];
	uint64_t start = monotonic_now();
	int err = cpu_observe(cpu, consumer);

	*ret = (struct drained){ 0 };
	if (err)
		return err;
	drain.latest = cpu->ledger.seen;
	drain.expected = (int64_t)drain.latest.queued;
	if (drain.expected || ledger_unlogged(&cpu->ledger, gaps)) {
		drain.bench = workbench_take(cpu);
		if (!drain.bench)
			return -ENOMEM;
		while (!err && wants_more(&drain))
			err = take_next(&drain);
		settle(&drain);
		cpu->unlogged = drain.bench;
		err = cpu_flush(cpu, consumer) ?: err;
	}
	*ret = (struct drained){ drain.size, !err && drain.expected <= 0 };
	if (ret->has_caught_up)
		cpu->empty_at = start;
	else
		cpu->instance->backlog_at = monotonic_now();
	return err;
}

void cpu_follow_mapping(struct cpu_buffer *cpu)
{
	const struct ring_stats *seen = &cpu->ledger.seen;

	if (cpu->follows_mapping ||
	    (seen->queued && MIN(seen->queued_bytes, cpu->ring->size) >= LARGE_BACKLOG))
		return;
	cpu->follows_mapping = true;
	cpu_map(cpu);
}
