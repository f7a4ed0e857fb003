// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/recording/task_file.h"

#include "base/parse.h"
#include "source/recording/frame.h"
#include "task/events.h"
#include "task/history.h"

void task_file_init(struct task_file *file)
{
	*file = (struct task_file){ .lines = LINE_FILE_CLOSED };
	pthread_mutex_init(&file->lock, NULL);
}

void task_file_deinit(struct task_file *file)
{
	task_store_unref(take_ptr(file->store));
	line_file_close(&file->lines);
}

static void find_unseen(struct task_file *file, const char *text)
{
	for (const char *end; (end = strchr(text, '\n')); text = end + 1) {
		const char *number = skip_prefix(text, RECORDING_UNSEEN_PREFIX);
		uint64_t mask;

		if (number && parse_digits(&number, 10, &mask))
			file->unseen = mask & RECORDED_TASK_EVENTS;
	}
}

static int take_lines(void *context, const char *text)
{
	struct task_file *file = context;

	find_unseen(file, text);
	return task_history_parse(file->store, text, "");
}

int task_file_update(struct task_file *file, int dir, struct task_store **ret, unsigned int *unseen)
{
	int err;

	guard(&file->lock);
	*ret = NULL;
	err = line_file_refresh(&file->lines, dir, RECORDING_TASKS_FILE);
	if (err)
		return err == -ENOENT ? 0 : err;
	if (line_file_is_unread(&file->lines)) {
		task_store_unref(file->store);
		file->store = task_store_create(TASK_STORE_SAVED_LIMIT, 0);
	}
	err = file->store ? line_file_read(&file->lines, take_lines, file) : -ENOMEM;
	if (err)
		return err;
	*unseen = file->unseen;
	if (!task_store_flags(file->store))
		return 0;
	*ret = task_store_snapshot(file->store);
	return *ret ? 0 : -ENOMEM;
}
