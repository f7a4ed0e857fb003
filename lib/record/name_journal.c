// SPDX-License-Identifier: LGPL-2.1-or-later
#include "record/name_journal.h"

#include "source/recording/frame.h"

#define MAX_REMEMBERED_USES (1U << 18)

void name_journal_deinit(struct name_journal *journal)
{
	object_usage_deinit(&journal->usage);
}

int name_journal_add(struct name_journal *journal, struct objects *objects,
		     const struct block *block, uint64_t segment)
{
	int err = 0;

	journal->usage.period = segment;
	for (uint32_t i = 0; objects && !err && i < block->entry_count; i++) {
		struct record record;

		if (entry_is_gap(&block->entries[i]))
			continue;
		record = block_record(block, &block->entries[i]);
		if (record.type && record.type->stack == STACK_USER)
			err = object_usage_add(&journal->usage, objects, &record);
	}
	return err;
}

/* Frames with no name take memory and no line, so their number is a reason to start afresh too. */
static bool is_due_afresh(const struct name_journal *journal, uint64_t max_size)
{
	size_t count = hash_map_count(&journal->usage.uses);

	return journal_is_due_afresh(&journal->file, max_size) ||
	       (max_size && count > MAX(max_size / sizeof(uint64_t), 2 * journal->first_count));
}

int name_journal_write(struct name_journal *journal, int dir, uint64_t max_size,
		       uint64_t first_segment)
{
	bool is_afresh = is_due_afresh(journal, max_size);
	auto_buf struct buf text = { 0 };

	if (!journal->usage.unwritten.count)
		return 0;
	if (is_afresh && object_usage_start_over(&journal->usage, first_segment))
		return -ENOMEM;
	if (is_afresh)
		journal->first_count = journal->usage.unwritten.count;
	object_usage_write(&journal->usage, "", SIZE_MAX, &text);
	/* A file that is never replaced keeps the names, and a second line for one does no harm. */
	if (!max_size && hash_map_count(&journal->usage.uses) > MAX_REMEMBERED_USES)
		object_usage_start_over(&journal->usage, UINT64_MAX);
	return journal_write(&journal->file, dir, RECORDING_NAMES_FILE, &text, is_afresh);
}
