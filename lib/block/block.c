// SPDX-License-Identifier: LGPL-2.1-or-later
#include "block/block.h"

#include <stdio.h>

#include "base/cpu_set.h"

const char *loss_cause_name(enum loss_cause cause)
{
	static const char *const names[LOSS_CAUSE_COUNT] = {
		[LOSS_OVERRUN] = "overrun",
		[LOSS_DROPPED] = "dropped",
		[LOSS_OTHER_CONSUMER] = "other_consumer",
		[LOSS_SLOW_READER] = "slow_reader",
		[LOSS_RESET] = "reset",
		[LOSS_DAMAGED] = "damaged",
		[LOSS_TRUNCATED] = "truncated",
		[LOSS_MISSED] = "missed",
		[LOSS_LATE] = "late",
		[LOSS_SAMPLES] = "samples",
		[LOSS_THROTTLED] = "throttled",
	};

	return names[cause];
}

const char *task_display_name(const struct task *task)
{
	return !task->pid ? "<idle>" : *task->name ? task->name : "<...>";
}

struct block *block_of_gaps(const struct block_origin *origin, uint64_t base_seq,
			    const struct timed_gap *gaps, size_t count)
{
	size_t size = sizeof(struct block) +
		      count * (sizeof(struct block_entry) + sizeof(struct block_gap));
	struct block *block = pool_alloc(size);
	struct block_entry *entries;
	struct block_gap *placed;
	uint64_t seq_count = 0;

	if (!block)
		return NULL;
	entries = (void *)(block + 1);
	placed = (void *)(entries + count);
	for (uint32_t i = 0; i < count; i++) {
		seq_count += gap_seq_count(gaps[i].gap);
		entries[i] = (struct block_entry){ .time = gaps[i].time, .offset = i };
		placed[i] = (struct block_gap){ gaps[i].gap, i, seq_count };
	}
	*block = (struct block){ .refs = 1,
				 .footprint = pool_footprint(size),
				 .own_size = size,
				 .origin = *origin,
				 .base_seq = base_seq,
				 .is_numbered = true,
				 .entry_count = count,
				 .gap_count = count,
				 .entries = entries,
				 .gaps = placed };
	return block;
}

struct block *block_of_truncation(const struct block_origin *origin, uint64_t base_seq,
				  uint64_t time)
{
	struct timed_gap gap = { { .lost = LOST_UNKNOWN, .cause = LOSS_TRUNCATED }, time };

	return block_of_gaps(origin, base_seq, &gap, 1);
}

struct block *block_with_tasks(struct block *block, const struct task *tasks, uint32_t task_count,
			       const struct block_entry *entries)
{
	struct block *original = block->original ?: block, *copy;
	size_t entries_size = 0, size;

	if (!entries && block->entries != original->entries)
		entries = block->entries;
	if (entries)
		entries_size = block->entry_count * sizeof(*entries);
	size = sizeof(*copy) + entries_size + task_count * sizeof(*tasks);
	copy = pool_alloc(size);
	if (!copy)
		return NULL;
	/* The copy starts after the reference counts, which other threads may be changing. */
	memcpy(&copy->origin, &block->origin, sizeof(*copy) - offsetof(struct block, origin));
	atomic_init(&copy->refs, 1);
	copy->captured_refs = 0;
	copy->footprint = original->footprint + pool_footprint(size);
	copy->own_size = size;
	copy->pages = NULL;
	copy->original = block_ref(original);
	if (entries)
		copy->entries = memcpy(copy + 1, entries, entries_size);
	copy->tasks = memcpy((char *)(copy + 1) + entries_size, tasks, task_count * sizeof(*tasks));
	copy->task_count = task_count;
	copy->is_stated = NULL;
	return copy;
}

struct block *block_ref(struct block *block)
{
	block->refs++;
	return block;
}

void block_unref(struct block *block)
{
	while (block && !--block->refs) {
		struct block *original = block->original;

		pages_unref(block->pages);
		pool_free(block, block->own_size);
		block = original;
	}
}

uint64_t block_seq(const struct block *block, const struct block_entry *entry)
{
	uint32_t index = entry - block->entries, low = 0;
	uint32_t high = block->gap_count;

	if (unlikely(block->seqs))
		return block->seqs[index];
	while (low < high && block->is_numbered) {
		uint32_t middle = low + (high - low) / 2;

		if (block->gaps[middle].entry <= index)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return block->base_seq + index + 1;
	return block->base_seq + block->gaps[low - 1].seq_count +
	       (index - block->gaps[low - 1].entry);
}

void loss_totals_merge(struct loss_totals *totals, const struct loss_totals *more)
{
	for (int cause = 0; cause < LOSS_CAUSE_COUNT; cause++)
		totals->lost[cause] += more->lost[cause];
	totals->uncounted += more->uncounted;
	totals->throttled += more->throttled;
	totals->latest = MAX(totals->latest, more->latest);
}

void loss_totals_add(struct loss_totals *totals, struct gap gap, uint64_t time)
{
	if (gap.lost == LOST_UNKNOWN)
		totals->uncounted++;
	else
		totals->lost[gap.cause] += gap.lost;
	totals->throttled += gap.cause == LOSS_THROTTLED;
	totals->latest = MAX(totals->latest, time);
}

void loss_totals_add_block(struct loss_totals *totals, const struct block *block)
{
	for (uint32_t i = 0; i < block->gap_count; i++)
		loss_totals_add(totals, block->gaps[i].gap,
				block->entries[block->gaps[i].entry].time);
}

char *idle_task_name(uint32_t cpu, char name[TASK_NAME_SIZE])
{
	snprintf(name, TASK_NAME_SIZE, "swapper/%u", cpu % MAX_CPUS);
	return name;
}
