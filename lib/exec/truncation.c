// SPDX-License-Identifier: LGPL-2.1-or-later
#include "exec/truncation.h"

bool truncation_judge(struct document *document, struct piece *piece, bool adds_text)
{
	if (!adds_text || !document->spool.spill || !spill_is_full(document->spool.spill))
		return false;
	document->has_ended = piece->is_last = piece->is_truncated = true;
	return true;
}

void truncation_note(struct document *document, const struct block *block, uint64_t time)
{
	document->reached_origin = block->origin;
	document->reached_time = time;
}

int truncation_make_gaps(const struct document *document, struct batch *batch)
{
	const struct stream_set *set = reader_streams(document->reader);
	struct block_origin origin = document->reached_origin;

	batch->count = batch->lookahead.end_time = 0;
	batch->has_only_gaps = false;
	if (!array_reserve(batch, set->count) || !array_reserve(&batch->blocks, set->count))
		return -ENOMEM;
	for (size_t i = 0; i < set->count; i++) {
		struct block *gap;

		origin.cpu = set->streams[i]->cpu;
		origin.kind = set->streams[i]->kind;
		gap = block_of_truncation(&origin, 0, document->reached_time);
		if (!gap)
			return -ENOMEM;
		array_put(&batch->blocks, gap);
		array_put(batch, (struct item){ gap, gap->entries });
	}
	return 0;
}
