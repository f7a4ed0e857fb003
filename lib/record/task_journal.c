// SPDX-License-Identifier: LGPL-2.1-or-later
#include "record/task_journal.h"

#include "source/recording/frame.h"
#include "task/history.h"

int task_journal_write(struct task_journal *journal, struct instance *instance, int dir,
		       uint64_t max_size)
{
	struct history_request request = { "", .last = UINT64_MAX, .max_size = SIZE_MAX };
	unsigned int unseen = instance_unseen_events(instance);
	auto_buf struct buf text = { 0 };
	bool is_new;

	if (!unseen &&
	    !(task_store_flags(instance->tasks) & (STORE_HAS_CHANGES | STORE_HAS_CGROUPS)))
		return 0;
	is_new = journal_is_due_afresh(&journal->file, max_size);
	if (is_new)
		journal->serial = 0;
	if (is_new || unseen != journal->unseen)
		buf_printf(&text, RECORDING_UNSEEN_PREFIX "%u\n", unseen);
	journal->unseen = unseen;
	task_history_print(instance->tasks, &request, &journal->serial, &text);
	return journal_write(&journal->file, dir, RECORDING_TASKS_FILE, &text, is_new);
}
