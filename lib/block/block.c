// SPDX-License-Identifier: LGPL-2.1-or-later
#include "block/block.h"

const char *loss_cause_name(enum loss_cause cause)
{
	static const char *const names[LOSS_CAUSE_COUNT] = {
		[LOSS_OVERRUN] = "overrun",
		[LOSS_DROPPED] = "dropped",
		[LOSS_OTHER_CONSUMER] = "other_consumer",
		[LOSS_SLOW_READER] = "slow_reader",
		[LOSS_RESET] = "reset",
		[LOSS_DAMAGED] = "damaged",
	};

	return names[cause];
}

const char *task_display_name(const struct task *task)
{
	return !task->pid ? "<idle>" : *task->name ? task->name : "<...>";
}

struct block *block_of_gap(const struct block_origin *origin, struct gap gap, uint64_t time)
{
	struct {
		struct block block;
		struct block_entry entry;
		struct gap gap;
	} *all = malloc(sizeof(*all));

	if (!all)
		return NULL;
	all->entry = (struct block_entry){ .time = time };
	all->gap = gap;
	all->block = (struct block){ .refs = 1,
				     .footprint = sizeof(*all),
				     .origin = *origin,
				     .entry_count = 1,
				     .gap_count = 1,
				     .entries = &all->entry,
				     .gaps = &all->gap };
	return &all->block;
}

struct block *block_ref(struct block *block)
{
	block->refs++;
	return block;
}

void block_unref(struct block *block)
{
	if (block && !--block->refs)
		free(block);
}

uint64_t block_ordinal(const struct block *block, const struct block_entry *entry)
{
	const struct block_entry *first = block->entries, *end = entry;
	uint64_t ordinal;

	if (entry > first && entry[-1].time != entry->time)
		return 0;
	while (first < end) {
		const struct block_entry *middle = first + (end - first) / 2;

		if (middle->time < entry->time)
			first = middle + 1;
		else
			end = middle;
	}
	ordinal = (first == block->entries ? block->first_ordinal : 0) + (entry - first);
	for (; block->gap_count && first < entry; first++)
		ordinal -= entry_is_gap(first);
	return ordinal;
}

void loss_totals_add(struct loss_totals *totals, struct gap gap, uint64_t time)
{
	if (gap.lost == LOST_UNKNOWN)
		totals->uncounted++;
	else
		totals->lost[gap.cause] += gap.lost;
	totals->latest = MAX(totals->latest, time);
}

void loss_totals_add_block(struct loss_totals *totals, const struct block *block)
{
	for (uint32_t i = 0; block->gap_count && i < block->entry_count; i++)
		if (entry_is_gap(&block->entries[i]))
			loss_totals_add(totals, block->gaps[block->entries[i].offset],
					block->entries[i].time);
}
