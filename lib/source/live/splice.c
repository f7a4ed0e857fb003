// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/live/splice.h"

void splice_gaps(struct splicer *splicer, struct ring_place place, uint64_t time)
{
	struct gap gaps[LEDGER_MAX_GAPS];
	size_t count = ledger_advance(splicer->ledger, &splicer->account, place, gaps);

	for (size_t i = 0; i < count && splicer->builder; i++) {
		splicer->latest = MAX(time, splicer->latest);
		builder_add_gap(splicer->builder, gaps[i], splicer->latest);
	}
}

static void add_slice(struct splicer *splicer, struct slice slice)
{
	const struct block_entry *entries;
	uint32_t count;

	builder_add_slice(splicer->builder, slice);
	entries = builder_entries(splicer->builder, &count);
	if (count)
		splicer->latest = entries[count - 1].time;
}

void splice_records(struct splicer *splicer, struct ring_place place, struct slice records,
		    uint64_t count)
{
	struct account *account = &splicer->account;

	while (count) {
		struct slice part = records;
		uint64_t events;

		splice_gaps(splicer, place, slice_first_time(splicer->abi, records));
		events = MIN(count, ledger_events_before_drops(splicer->ledger, account));
		if (events < count)
			part = slice_take(splicer->abi, &records, events);
		if (splicer->builder)
			add_slice(splicer, part);
		count -= events;
		account->index += events;
		account->read += events;
		place = account_place(account);
	}
}
