// SPDX-License-Identifier: LGPL-2.1-or-later
#include "stage/span/visibility.h"

int visibility_init(struct visibility *visibility, const struct stream_set *set)
{
	*visibility =
		(struct visibility){ .missed_since = UINT64_MAX, .clock_epoch = set->clock_epoch };
	for (size_t i = 0; i < set->count; i++) {
		const struct forgotten *forgotten = &set->streams[i]->forgotten;

		visibility->cpu_count = set->streams[i]->cpu + 1;
		if (set->streams[i]->kind == STREAM_RING && forgotten->is_any &&
		    forgotten->cause != LOSS_RESET &&
		    forgotten->last.clock_epoch == set->clock_epoch)
			visibility->blind_until =
				MAX(visibility->blind_until, forgotten->last.time);
	}
	visibility->cpus = calloc(visibility->cpu_count + 1, sizeof(*visibility->cpus));
	return visibility->cpus ? 0 : -ENOMEM;
}

void visibility_deinit(struct visibility *visibility)
{
	free(visibility->cpus);
	array_deinit(&visibility->gap_starts);
}

static void set_darkness(struct visibility *visibility, struct cpu_sight *cpu, bool is_dark)
{
	visibility->dark_count += is_dark - cpu->is_dark;
	visibility->losses++;
	cpu->losses = visibility->losses;
	cpu->is_dark = is_dark;
}

void visibility_add_loss(struct visibility *visibility, uint32_t cpu)
{
	set_darkness(visibility, &visibility->cpus[cpu], visibility->cpus[cpu].is_dark);
}

static bool has_gaps(const struct batch *batch)
{
	array_for_each(block, &batch->blocks)
		if ((*block)->gap_count)
			return true;
	return batch->lookahead.gaps_ahead.count;
}

int visibility_survey(struct visibility *visibility, const struct batch *batch)
{
	if (likely(!has_gaps(batch)))
		return 0;
	array_for_each(cpu, &batch->lookahead.gaps_ahead)
		visibility->cpus[*cpu].has_gap_ahead = true;
	for (size_t i = batch->count; i--;) {
		const struct block_origin *origin = &batch->items[i].block->origin;
		struct cpu_sight *cpu = &visibility->cpus[origin->cpu];

		if (item_is_of_samples(batch->items[i]))
			continue;
		if (cpu->has_gap_ahead && !array_add(&visibility->gap_starts, i))
			return -ENOMEM;
		cpu->has_gap_ahead = item_is_break(batch->items[i]);
	}
	for (uint32_t i = 0; i < visibility->cpu_count; i++) {
		if (visibility->cpus[i].has_gap_ahead)
			set_darkness(visibility, &visibility->cpus[i], true);
		visibility->cpus[i].has_gap_ahead = false;
	}
	return 0;
}

void visibility_change(struct visibility *visibility, const struct item *item, bool starts_gap)
{
	struct cpu_sight *cpu = &visibility->cpus[item->block->origin.cpu];
	bool is_break = item_is_break(*item);

	if (item->block->origin.kind != STREAM_RING)
		return;
	/* Times do not compare across a change of clock. */
	if (item->block->origin.clock_epoch != visibility->clock_epoch) {
		visibility->clock_epoch = item->block->origin.clock_epoch;
		visibility->missed_since = UINT64_MAX;
		for (uint32_t i = 0; i < visibility->cpu_count; i++)
			visibility_add_loss(visibility, i);
	}
	visibility->gap_starts.count -= starts_gap;
	/* Damage has no time, so the CPU stays dark until its next event. */
	if (starts_gap || cpu->is_dark || is_break)
		set_darkness(visibility, cpu, starts_gap || (is_break && !item->entry->time));
	if (entry_is_gap(item->entry) && !is_break)
		visibility->missed_since = MIN(visibility->missed_since, item->entry->time);
}
