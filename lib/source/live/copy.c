// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The writer reuses sub-buffers oldest first, and so do we copy them. One that is still as it was
 * listed, after a sample of the counters, was the oldest at that sample, and so has a known index.
 * The rest are counted on from there, until the writer overtakes us; then we sample again.
 *
 * A first mapping refreshes the meta page, and numbers the sub-buffers from the oldest on. That is
 * what orders those of the same time.
 */
#include "source/live/copy.h"

#include "source/live/splice.h"

#define NUMBERED_TRIES 12
#define NO_READER UINT32_MAX

struct copier {
	struct cpu_buffer *cpu;
	struct ring *ring;
	struct ledger *ledger;
	struct copy_request *request;
	struct workbench *bench;
	struct splicer splicer;
	uint64_t base_seq; /* of the block being built */
	uint64_t unnumbered_count;

	uint64_t run;
	struct ring_stats start;
	struct ring_header *headers; /* oldest first */
	size_t count;
	bool has_spare; /* a sub-buffer that the writer has yet to fill */
	bool has_stray; /* one that is neither consumed nor queued */

	uint64_t unread; /* events in the reader sub-buffer */
	struct ring_place next;
	bool is_anchored; /* the next in the list stands at @next */
	bool owes_early_overrun;
};

static int resample(struct copier *copier)
{
	int err = cpu_observe(copier->cpu, NULL);

	return err ?: copier->ledger->run == copier->run ? 0 : -EAGAIN;
}

/* The same, while it matters that the reader sub-buffer is as we found it. */
static int resample_unread(struct copier *copier)
{
	return resample(copier) ?: copier->ledger->seen.read == copier->start.read ? 0 : -EAGAIN;
}

static int compare_headers(const void *left, const void *right)
{
	const struct ring_header *a = left, *b = right;

	if (a->time != b->time)
		return a->time < b->time ? -1 : 1;
	return a->id < b->id ? -1 : 1;
}

/*
 * Every sub-buffer up to the newest at one time is there to be listed a moment later. Under a
 * coarse clock, those of this tick can be reused and look no different.
 */
static uint64_t find_time_limit(const struct copier *copier)
{
	uint64_t limit = 0;

	if (copier->request->is_being_written)
		return copier->request->now;
	for (uint32_t id = 0; id < copier->ring->subbuf_count; id++) {
		struct ring_header header = ring_header(copier->ring, id);

		if (header.len)
			limit = MAX(limit, header.time + 1);
	}
	return limit;
}

/* A ring that is made larger gains empty sub-buffers too, whatever has been read. */
static bool is_spare_from_reading(const struct copier *copier, uint32_t spares)
{
	uint64_t events_each = copier->start.queued / (copier->count + 1);

	return spares && !copier->cpu->was_resized &&
	       (spares - 1) * events_each / 2 <= copier->start.read;
}

/* Some kernels leave a consumed sub-buffer as it was. It comes after the newest, and is older. */
static void list_subbufs(struct copier *copier, struct ring_header reader)
{
	const struct ring_stats *start = &copier->start;
	uint64_t limit = find_time_limit(copier);
	bool has_met_oldest = false, has_left_oldest = false;
	uint32_t spares = 0;

	for (uint32_t id = 0; id < copier->ring->subbuf_count; id++) {
		struct ring_header header = ring_header(copier->ring, id);
		bool is_oldest = header.time <= start->oldest_limit;

		if (id == reader.id)
			continue;
		if (!header.len || header.time < start->oldest_time ||
		    (is_oldest && has_left_oldest)) {
			spares += header.time <= reader.time;
			copier->has_stray |= header.len && header.time > reader.time;
			continue;
		}
		has_left_oldest |= has_met_oldest && !is_oldest;
		has_met_oldest |= is_oldest;
		if (header.time < limit)
			copier->headers[copier->count++] = header;
	}
	copier->has_spare = is_spare_from_reading(copier, spares);
	qsort(copier->headers, copier->count, sizeof(*copier->headers), compare_headers);
}

static bool copy_subbuf(struct copier *copier, struct ring_header header, struct slice *ret)
{
	struct subbuf subbuf;

	if (!ring_copy(copier->ring, header, (uint8_t *)copier->bench->pages.data, &subbuf))
		return false;
	*ret = subbuf.records;
	return true;
}

static int flush(struct copier *copier, bool is_numbered)
{
	struct block *block;
	int err = workbench_finish(copier->cpu, copier->bench, &block);

	if (block) {
		block->is_numbered = is_numbered;
		block->base_seq = is_numbered ? copier->base_seq : copier->unnumbered_count;
		copier->unnumbered_count += block->entry_count;
		err = copier->request->add_block(copier->request->context, block);
	}
	copier->base_seq = ledger_seq(copier->ledger, &copier->splicer.account);
	return err;
}

/* A sub-buffer ends before the next starts. One of the same time may be a consumed one. */
static bool is_too_old(const struct copier *copier, size_t index)
{
	const struct ring_header *header = &copier->headers[index];

	return index + 1 < copier->count && header[1].time < copier->request->since &&
	       header[1].time > header->time;
}

static int copy_reader(struct copier *copier, struct ring_header header, uint32_t consumed)
{
	struct abi abi = copier->splicer.abi;
	struct slice records = { 0 };
	struct ring_place place;
	bool is_placed = ledger_place_reader(copier->ledger, consumed, copier->has_spare, &place);
	int count, err;

	if (header.len &&
	    (!copy_subbuf(copier, header, &records) || !slice_skip(abi, &records, consumed)))
		return -EAGAIN;
	count = slice_count(abi, records);
	if (count == SLICE_DAMAGED)
		return -EAGAIN;
	copier->unread = count;
	copier->next = ledger_place_head(copier->ledger, count);
	err = resample_unread(copier);
	if (err || !count)
		return err;
	if (!is_placed) {
		/* The drain may yet place them, so the gap that counts them must be later. */
		slice_take(abi, &records, count);
		copier->splicer.latest = MAX(copier->splicer.latest, records.time);
		return 0;
	}
	splice_records(&copier->splicer, place, records, count);

	/* Nothing can be counted across that, so what comes before it has no numbers. */
	return copier->owes_early_overrun ? flush(copier, false) : 0;
}

static int find_head(struct copier *copier)
{
	int err = resample_unread(copier);

	copier->next = ledger_place_head(copier->ledger, copier->unread);
	return err;
}

/* Sets is_anchored if @header is of the oldest sub-buffer, so long as it can still be copied. */
static int anchor(struct copier *copier, struct ring_header header)
{
	const struct ring_stats *seen = &copier->ledger->seen;
	int err;

	if (ring_header(copier->ring, header.id).time != header.time)
		return 0;
	err = find_head(copier);
	if (err)
		return err;
	/* Unless the writer has taken it, trace_pipe has, to peek. */
	if (header.time < seen->oldest_time)
		return seen->overrun == copier->start.overrun ? -EAGAIN : 0;
	/* The list has missed an older one, or this is no overrun. */
	if (header.time > seen->oldest_limit || copier->next.index < copier->splicer.account.index)
		return -EAGAIN;
	copier->is_anchored = true;
	return 0;
}

/* The counters include uncommitted events. A consumed sub-buffer must not pass for those. */
static bool is_past_end(const struct copier *copier, uint64_t events)
{
	uint64_t left = stats_written(&copier->start) - copier->next.index;

	return trace_clock_is_coarse(copier->cpu->origin.clock) && left <= RING_MAX_UNCOMMITTED &&
	       events > left;
}

static int copy_next(struct copier *copier, size_t index)
{
	struct splicer *splicer = &copier->splicer;
	bool is_skipped = is_too_old(copier, index);
	struct slice records;
	int count, err = 0;

	copier->is_anchored = copy_subbuf(copier, copier->headers[index], &records);
	if (!copier->is_anchored)
		return 0;
	count = slice_count(splicer->abi, records);
	if (count == SLICE_DAMAGED)
		return -EAGAIN;
	if (is_past_end(copier, count)) {
		copier->count = index;
		return 0;
	}
	copier->next.follows_early_overrun = copier->owes_early_overrun;
	copier->owes_early_overrun = false;

	if (is_skipped || builder_size(copier->bench->builder) >= BLOCK_TARGET_SIZE)
		err = flush(copier, true);
	splicer->builder = is_skipped ? NULL : copier->bench->builder;
	splice_records(splicer, copier->next, records, count);
	splicer->builder = copier->bench->builder;
	if (is_skipped)
		copier->base_seq = ledger_seq(copier->ledger, &splicer->account);
	copier->next = account_place(&splicer->account);
	return err;
}

/* Returns 1 if it stopped at until=. */
static int copy_listed(struct copier *copier)
{
	uint64_t written = stats_written(&copier->start);
	size_t i = 0;
	int err = 0;

	for (; i < copier->count && copier->next.index < written && !err; i++) {
		if (copier->is_anchored && copier->headers[i].time > copier->request->until)
			return 1;
		if (!copier->is_anchored)
			err = anchor(copier, copier->headers[i]);
		if (!err && copier->is_anchored)
			err = copy_next(copier, i);
	}
	return !err && i && !copier->is_anchored ? find_head(copier) : err;
}

/* A last look at the counters, for what the headers cannot show. */
static int check(struct copier *copier, uint64_t written_unmapped, bool is_whole)
{
	int err = resample(copier);
	uint64_t written = stats_written(&copier->ledger->seen);

	if (err)
		return err;
	if (written != written_unmapped && !copier->request->is_being_written &&
	    trace_clock_is_coarse(copier->cpu->origin.clock)) {
		copier->request->is_being_written = true;
		return -EAGAIN;
	}
	is_whole &= written == stats_written(&copier->start) && !copier->request->is_being_written;
	if (copier->next.index > written ||
	    (is_whole && copier->next.index + RING_MAX_UNCOMMITTED < written))
		return -EAGAIN;
	return 0;
}

static int copy_numbered(struct copier *copier)
{
	struct ledger *ledger = copier->ledger;
	uint64_t written_unmapped = stats_written(&ledger->seen);
	struct ring_reader reader = ring_reader(copier->ring);
	struct ring_header header = ring_header(copier->ring, reader.id);
	int err = resample(copier), is_cut = 0;
	uint64_t left;

	copier->start = ledger->seen;
	if (!err && !ledger_place_end(ledger, &copier->next)) {
		if (c_narrow(reader.read - copier->start.read, copier->splicer.abi.long_size,
			     false))
			return -EAGAIN;
		list_subbufs(copier, header);
		/* If trace_pipe has just swapped it in, the next mapping will say so. */
		if (copier->has_stray && copier->request->tries == 1)
			return -EAGAIN;
		copier->owes_early_overrun = ledger->has_early_overrun && !copier->has_spare;
		/* This follows the list, since the writer may move from it to a listed one. */
		err = copy_reader(copier, header, reader.consumed);
		is_cut = err ?: copy_listed(copier);
		err = is_cut < 0 ? is_cut : check(copier, written_unmapped, !is_cut);
	}
	if (err)
		return err;
	copier->next.follows_early_overrun = copier->owes_early_overrun;
	/* An event that is about to be committed may be older than the moment of open. */
	left = stats_written(&copier->start) - copier->next.index;
	if (!is_cut && (!left || left > RING_MAX_UNCOMMITTED))
		splice_gaps(&copier->splicer, copier->next,
			    MAX(copier->request->now, ledger->shown_time));
	ledger->shown = MAX(ledger->shown, ledger_seq(ledger, &copier->splicer.account));
	ledger->shown_time = MAX(ledger->shown_time, copier->splicer.latest);
	ledger->has_early_overrun &= !copier->has_spare;
	return flush(copier, true);
}

/* For a ring whose counters never hold still, or whose meta page another mapping keeps stale. */
static int copy_unnumbered(struct copier *copier)
{
	struct builder *builder = copier->bench->builder;
	struct ledger *ledger = copier->ledger;
	struct abi abi = copier->splicer.abi;
	struct gap gap = { .lost = LOST_UNKNOWN,
			   .cause = ledger_is_shared(ledger) ? LOSS_OTHER_CONSUMER : LOSS_OVERRUN };
	bool owes_gap = true;
	struct slice records;
	int err = 0;

	copier->start = ledger->seen;
	list_subbufs(copier, (struct ring_header){ .id = NO_READER });
	for (size_t i = 0; i < copier->count && !err; i++) {
		if (is_too_old(copier, i))
			continue;
		if (!copy_subbuf(copier, copier->headers[i], &records)) {
			owes_gap = true;
			continue;
		}
		slice_skip_until(abi, &records, copier->splicer.latest);
		if (owes_gap)
			builder_add_gap(builder, gap, slice_first_time(abi, records));
		owes_gap = false;
		builder_add_slice(builder, records);
		if (builder_size(builder) >= BLOCK_TARGET_SIZE)
			err = flush(copier, false);
	}
	if (owes_gap)
		builder_add_gap(builder, gap, MAX(copier->request->now, copier->splicer.latest));
	err = err ?: resample(copier);
	if (err)
		return err;
	ledger->shown = ledger_seq(
		ledger, &(struct account){ stats_written(&ledger->seen), 0, ledger->seen.dropped });
	return flush(copier, false);
}

int cpu_copy(struct cpu_buffer *cpu, struct copy_request *request)
{
	auto_free struct ring_header *headers = calloc(cpu->ring->subbuf_count, sizeof(*headers));
	struct workbench *bench = headers ? workbench_take(cpu) : NULL;
	struct ledger *ledger = &cpu->ledger;
	struct copier copier = { cpu, cpu->ring, ledger, request, bench, .headers = headers };
	int err;

	if (!bench)
		return -ENOMEM;
	copier.splicer = (struct splicer){ ledger, bench->builder, cpu->ring->layout.abi,
					   ledger->logged, cpu_latest_time(cpu) };
	copier.base_seq = ledger_seq(ledger, &ledger->logged);
	copier.run = ledger->run;
	err = request->tries++ < NUMBERED_TRIES ? copy_numbered(&copier) : copy_unnumbered(&copier);
	workbench_return(cpu, bench);
	return err;
}
