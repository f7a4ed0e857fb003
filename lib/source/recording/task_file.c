// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/recording/task_file.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/parse.h"
#include "source/recording/frame.h"
#include "task/events.h"
#include "task/history.h"

/* No line of ours is this long, so one that is gets skipped. */
#define READ_SIZE MIB

void task_file_init(struct task_file *file)
{
	*file = (struct task_file){ .fd = -1 };
	pthread_mutex_init(&file->lock, NULL);
}

void task_file_deinit(struct task_file *file)
{
	task_store_unref(take_ptr(file->store));
	if (file->fd >= 0)
		close(file->fd);
	file->fd = -1;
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

/* A NUL, as a crash leaves, would hide all the lines after its own. @end is the last newline. */
static void blank_lines_with_nuls(char *text, char *end)
{
	for (char *nul; (nul = memchr(text, '\0', end - text));) {
		char *before = memrchr(text, '\n', nul - text), *line = before ? before + 1 : text;

		text = memchr(nul, '\n', end + 1 - nul);
		memset(line, ' ', text - line);
	}
}

/* Reads on, up to @size. */
static int read_lines(struct task_file *file, uint64_t size)
{
	auto_free char *text = malloc(MIN(size - file->size, READ_SIZE) + 1);

	if (!text)
		return -ENOMEM;
	while (file->size < size) {
		ssize_t len =
			file_read_at(file->fd, text, MIN(size - file->size, READ_SIZE), file->size);
		char *end = len > 0 ? memrchr(text, '\n', len) : NULL;
		int err;

		if (!end && len == READ_SIZE) {
			file->size += len;
			continue;
		}
		/* The last line may be unfinished. */
		if (!end)
			return (int)MIN(len, 0);
		blank_lines_with_nuls(text, end);
		end[1] = '\0';
		find_unseen(file, text);
		err = task_history_parse(file->store, text, "");
		if (err)
			return err;
		file->size += end + 1 - text;
	}
	return 0;
}

int task_file_update(struct task_file *file, int dir, struct task_store **ret, unsigned int *unseen)
{
	auto_close int fd = -1;
	struct stat info;
	int err;

	guard(&file->lock);
	*ret = NULL;
	fd = file_open_beneath(dir, RECORDING_TASKS_FILE);
	if (fd < 0 || fstat(fd, &info) || !S_ISREG(info.st_mode))
		return is_shortage(fd) ? fd : 0;
	if (!file->store || info.st_ino != file->inode || (uint64_t)info.st_size < file->size) {
		task_file_deinit(file);
		file->store = task_store_create(TASK_STORE_SAVED_LIMIT, 0);
		SWAP(file->fd, fd);
		file->inode = info.st_ino;
		file->size = 0;
	}
	err = file->store ? read_lines(file, info.st_size) : -ENOMEM;
	if (err)
		return err;
	*unseen = file->unseen;
	if (!task_store_flags(file->store))
		return 0;
	*ret = task_store_snapshot(file->store);
	return *ret ? 0 : -ENOMEM;
}
