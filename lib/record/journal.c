// SPDX-License-Identifier: LGPL-2.1-or-later
#include "record/journal.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "base/error.h"
#include "base/file.h"

static int write_file(int dir, const char *name, int flags, const struct buf *text)
{
	auto_close int fd =
		openat(dir, name, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC | flags, 0600);

	return fd < 0 ? last_errno() : file_write_fd(fd, text->data, text->len);
}

/* A reader sees the old file or the new one, whole. */
static int replace_file(int dir, const char *name, const struct buf *text)
{
	char new_name[NAME_MAX + 1];
	int err;

	snprintf(new_name, sizeof(new_name), "%s.new", name);
	err = write_file(dir, new_name, O_TRUNC, text);
	if (!err && renameat(dir, new_name, dir, name))
		err = last_errno();
	if (err)
		unlinkat(dir, new_name, 0);
	return err;
}

int journal_write(struct journal *journal, int dir, const char *name, const struct buf *text,
		  bool is_afresh)
{
	if (text->failed)
		return -ENOMEM;
	if (is_afresh) {
		journal->size = journal->first_size = text->len;
		return replace_file(dir, name, text);
	}
	journal->size += text->len;
	return text->len ? write_file(dir, name, O_APPEND, text) : 0;
}
