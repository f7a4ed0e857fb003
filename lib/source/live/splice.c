// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/live/splice.h"

void splice_start(struct splicer *splicer, struct pages *pages)
{
	splicer->pages = pages;
	builder_start(splicer->builder, &splicer->origin);
	builder_use_pages(splicer->builder, pages);
}

void splice_gaps(struct splicer *splicer, struct ring_place place, uint64_t time)
{
	struct gap gaps[LEDGER_MAX_GAPS];
	uint64_t missed_at = MIN(ledger_time_of_misses(splicer->ledger, &splicer->account), time);
	size_t count = ledger_advance(splicer->ledger, &splicer->account, place, gaps);

	for (size_t i = 0; i < count; i++) {
		splicer->latest =
			MAX(gaps[i].cause == LOSS_MISSED ? missed_at : time, splicer->latest);
		builder_add_gap(splicer->builder, gaps[i], splicer->latest);
	}
}

void splice_indexed(struct splicer *splicer, uint64_t count)
{
	uint32_t entry_count;
	const struct block_entry *entries = builder_entries(splicer->builder, &entry_count);

	if (entry_count)
		splicer->latest = entries[entry_count - 1].time;
	splicer->account.index += count;
	splicer->account.read += count;
}

void splice_records(struct splicer *splicer, struct ring_place place, struct slice records,
		    uint64_t count)
{
	while (count) {
		struct slice part = records;
		uint64_t events;

		splice_gaps(splicer, place, slice_first_time(splicer->abi, records));
		events = MIN(count, ledger_events_before_drops(splicer->ledger, &splicer->account));
		if (events < count)
			part = slice_take(splicer->abi, &records, events);
		builder_add_slice(splicer->builder, part);
		splice_indexed(splicer, events);
		count -= events;
		place = account_place(&splicer->account);
	}
}

bool splice_unchecked(struct splicer *splicer, struct ring_place place, struct slice records)
{
	struct slice rest = records;
	struct bytes first;
	int count;

	if (slice_next(splicer->abi, &rest, &first) == WALK_EVENT) {
		splice_gaps(splicer, place, rest.time);
		place = account_place(&splicer->account);
	}
	/*
	 * Unless drops may have to split the records, the walk that indexes them can count them
	 * too.
	 */
	if (ledger_events_before_drops(splicer->ledger, &splicer->account) >=
		    records.len / RECORD_MIN_SIZE &&
	    (count = builder_try_slice(splicer->builder, records)) >= 0) {
		splice_indexed(splicer, count);
		return true;
	}
	count = slice_count(splicer->abi, records);
	splice_records(splicer, place, records, MAX(count, 0));
	return count != SLICE_DAMAGED;
}

void splice_skip(struct splicer *splicer, struct ring_place place, uint64_t count)
{
	struct account *account = &splicer->account;
	uint64_t lapses = account->lapses;
	struct gap gaps[LEDGER_MAX_GAPS];

	if (!count)
		return;
	/* Lapses, and drops that come after the last skipped event, must still be reported. */
	ledger_advance(splicer->ledger, account, place, gaps);
	account->index += count - 1;
	account->read += count - 1;
	ledger_advance(splicer->ledger, account, account_place(account), gaps);
	account->index++;
	account->read++;
	account->lapses = lapses;
	splicer->flushed = *account;
}

int splice_flush(struct splicer *splicer, bool is_numbered)
{
	struct block *block;
	int err;

	splicer->fed->now = splicer->ledger->seen.now;
	err = builder_pool_finish(splicer->builders, splicer->builder, splicer->instance,
				  splicer->origin.clock_epoch, splicer->fed, &block);

	splice_start(splicer, splicer->pages);
	if (block && splicer->whole_stacks) {
		err = whole_stacks_fill_in(splicer->whole_stacks, &block, splicer->layout,
					   &splicer->stack_cursor);
		if (err)
			block_unref(take_ptr(block));
	}
	if (block) {
		block->is_numbered = is_numbered;
		block->base_seq = is_numbered ? ledger_seq(splicer->ledger, &splicer->flushed) :
						splicer->unnumbered_count;
		splicer->unnumbered_count += block->entry_count;
		err = splicer->add_block(splicer->context, block);
	}
	if (!err)
		splicer->flushed = splicer->account;
	return err;
}
