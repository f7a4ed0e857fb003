// SPDX-License-Identifier: LGPL-2.1-or-later
#include "record/task_journal.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "source/recording/frame.h"
#include "task/history.h"

#define NEW_FILE RECORDING_TASKS_FILE ".new"

static int write_file(int dir, const char *name, int flags, const struct buf *text)
{
	auto_close int fd =
		openat(dir, name, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC | flags, 0600);

	return fd < 0 ? last_errno() : file_write_fd(fd, text->data, text->len);
}

/* A reader sees the old file or the new one, whole. */
static int replace_file(int dir, const struct buf *text)
{
	int err = write_file(dir, NEW_FILE, O_TRUNC, text);

	if (!err && renameat(dir, NEW_FILE, dir, RECORDING_TASKS_FILE))
		err = last_errno();
	if (err)
		unlinkat(dir, NEW_FILE, 0);
	return err;
}

int task_journal_write(struct task_journal *journal, struct instance *instance, int dir,
		       uint64_t max_size)
{
	struct history_request request = { "", .last = UINT64_MAX, .max_size = SIZE_MAX };
	unsigned int unseen = instance_unseen_events(instance);
	auto_buf struct buf text = { 0 };
	bool is_new;

	if (!unseen && !(task_store_flags(instance->tasks) & STORE_HAS_CHANGES))
		return 0;
	is_new = !journal->size ||
		 (max_size && journal->size > MAX(max_size, 2 * journal->first_size));
	if (is_new)
		journal->serial = 0;
	if (is_new || unseen != journal->unseen)
		buf_printf(&text, RECORDING_UNSEEN_PREFIX "%u\n", unseen);
	journal->unseen = unseen;
	task_history_print(instance->tasks, &request, &journal->serial, &text);
	if (text.failed)
		return -ENOMEM;
	if (is_new) {
		journal->size = journal->first_size = text.len;
		return replace_file(dir, &text);
	}
	journal->size += text.len;
	return text.len ? write_file(dir, RECORDING_TASKS_FILE, O_APPEND, &text) : 0;
}
