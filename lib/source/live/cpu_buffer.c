// SPDX-License-Identifier: LGPL-2.1-or-later
/* One CPU of a live instance: keeps its log level with its ledger, and its ring open on demand. */
#include "source/live/internal.h"
#include "source/live/splice.h"

/* When a reset is noticed: now, or just before what is queued. */
static uint64_t time_noticed(const struct ring_stats *stats, struct trace_clock clock)
{
	if (stats->queued)
		return MIN(stats->oldest_time, stats->now);
	return stats->now - MIN(stats->now, clock.in_nanoseconds ? USEC : 0);
}

uint64_t cpu_latest_time(const struct cpu_buffer *cpu)
{
	return cpu->last.clock_epoch == cpu->origin.clock_epoch ? cpu->last.time : 0;
}

static int append(struct cpu_buffer *cpu, struct block *block, const struct consumer *consumer)
{
	struct position last = block_last_position(block);
	int err;

	block->seen_at = monotonic_now();
	err = log_append(&cpu->log, block, consumer);
	if (!err)
		cpu->last = last;
	return err;
}

static int log_reset(struct cpu_buffer *cpu, const struct consumer *consumer)
{
	const struct ledger *ledger = &cpu->ledger;
	struct timed_gap reset = { .gap = { .lost = LOST_UNKNOWN, .cause = LOSS_RESET } };
	uint64_t seq = ledger_seq(ledger, &ledger->logged);
	struct position noticed;
	struct block *block;
	int err;

	cpu->settings = instance_read_settings(cpu->instance);
	cpu->origin = (struct block_origin){ cpu->number, cpu->settings.clock_epoch,
					     cpu->settings.clock };
	formats_expire(&live_of(cpu->instance)->formats);
	reset.time = time_noticed(&ledger->seen, cpu->origin.clock);
	noticed = (struct position){ cpu->origin.clock_epoch, reset.time, cpu->number, seq };

	/* The statistics ignore the reader sub-buffer, so they cannot say what it is before. */
	if (stats_written(&ledger->seen))
		reset.time = 0;
	reset.time = MAX(reset.time, cpu_latest_time(cpu));
	block = block_of_gaps(&cpu->origin, seq, &reset, 1);
	err = block ? append(cpu, block, consumer) : -ENOMEM;
	if (!err)
		log_hide(&cpu->log, noticed);
	cpu->owes_reset = err;
	cpu->was_resized = false;
	return err;
}

/* Ends a block after what has been spliced, and starts the next. */
static int log_spliced(struct cpu_buffer *cpu, const struct splicer *splicer, bool is_numbered,
		       const struct consumer *consumer)
{
	struct ledger *ledger = &cpu->ledger;
	struct block *block;
	int err = workbench_finish(cpu, cpu->unlogged, &block);

	if (block) {
		block->is_numbered = is_numbered;
		block->base_seq = is_numbered ? ledger_seq(ledger, &ledger->logged) : 0;
		err = append(cpu, block, consumer);
	}
	if (!err)
		ledger->logged = splicer->account;
	return err;
}

static int log_takes(struct cpu_buffer *cpu, const struct consumer *consumer)
{
	const struct workbench *bench = cpu->unlogged;
	struct ledger *ledger = &cpu->ledger;
	struct abi abi = cpu->ring->layout.abi;
	struct splicer splicer = { ledger, bench->builder, abi, ledger->logged,
				   cpu_latest_time(cpu) };
	struct ring_place end;
	int err = 0;

	builder_start(bench->builder, &cpu->origin);
	for (size_t i = 0; i < bench->take_count && !err; i++) {
		const struct take *take = &bench->takes[i];
		struct slice records = take->subbuf.records;

		if (!take->is_placed || take->place.index < ledger->logged.index)
			continue;
		/* Nothing can be counted across that, so what came before it has no numbers. */
		if (take->place.follows_early_overrun)
			err = log_spliced(cpu, &splicer, false, consumer);
		slice_take(abi, &records, take->skip);
		splice_records(&splicer, take->place, records, take->events - take->skip);
	}
	if (ledger_place_end(ledger, &end))
		splice_gaps(&splicer, end, MAX(ledger->earlier_now, ledger->shown_time));
	return err ?: log_spliced(cpu, &splicer, true, consumer);
}

int cpu_flush(struct cpu_buffer *cpu, const struct consumer *consumer)
{
	int err = cpu->owes_reset ? log_reset(cpu, consumer) : 0;

	if (err || !cpu->unlogged)
		return err;
	err = log_takes(cpu, consumer);
	if (!err)
		workbench_return(cpu, take_ptr(cpu->unlogged));
	return err;
}

int cpu_observe(struct cpu_buffer *cpu, const struct consumer *consumer)
{
	struct instance_settings settings = instance_settings(cpu->instance);
	bool was_open = cpu->ledger.is_open;
	struct ring_stats stats = cpu->ledger.seen;
	int err = cpu_flush(cpu, consumer) ?: ring_sample(cpu->ring, &stats);

	if (err)
		return err;
	cpu->owes_reset = ledger_observe(&cpu->ledger, stats,
					 settings.changes > cpu->settings.changes, monotonic_now());
	if (!was_open) {
		cpu->settings = settings;
		cpu->origin =
			(struct block_origin){ cpu->number, settings.clock_epoch, settings.clock };
		log_begin(&cpu->log, (struct position){ .cpu = cpu->number,
							.seq = ledger_seq(&cpu->ledger,
									  &cpu->ledger.logged) });
	}
	return cpu_flush(cpu, consumer);
}

int cpu_attach(struct cpu_buffer *cpu, const struct subbuf_layout *layout, struct error *error)
{
	struct ring *ring = cpu->ring;
	uint64_t size = ring->size;
	int err = 0;

	if (!cpu->ring_users) {
		/* What waits for memory is in the layout that the ring had. */
		err = cpu_flush(cpu, NULL);
		if (!err) {
			ring->layout = *layout;
			err = ring->ops->open(ring);
		}
		if (err)
			return fail_errno(error, err, "cannot open the ring of cpu%u", cpu->number);
		cpu->was_resized |= size && size != ring->size;
		log_set_ring_size(&cpu->log, ring->size);
	}
	cpu->ring_users++;
	err = cpu_observe(cpu, NULL);
	if (!err)
		return 0;
	cpu_detach(cpu);
	return fail_errno(error, err, "cannot read the ring of cpu%u", cpu->number);
}

void cpu_detach(struct cpu_buffer *cpu)
{
	if (--cpu->ring_users)
		return;
	cpu_unmap(cpu);
	cpu->ring->ops->close(cpu->ring);
	cpu->follows_mapping = false;
}

bool cpu_map(struct cpu_buffer *cpu)
{
	struct ring *ring = cpu->ring;

	if (!ring->meta && live_of(cpu->instance)->may_map)
		ring->ops->map(ring);
	cpu->access = ring->meta ? ACCESS_MMAP : ACCESS_READ;
	return ring->meta;
}

void cpu_unmap(struct cpu_buffer *cpu)
{
	if (cpu->ring->meta)
		cpu->ring->ops->unmap(cpu->ring);
}
