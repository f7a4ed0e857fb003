// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/recording/line_file.h"

#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "base/parse.h"

/* No line of ours is this long, so one that is gets skipped. */
#define READ_SIZE MIB

void line_file_close(struct line_file *file)
{
	close_guarded(&file->fd);
	*file = LINE_FILE_CLOSED;
}

int line_file_refresh(struct line_file *file, int dir, const char *name)
{
	auto_close int fd = file_open_beneath(dir, name);
	struct stat info;

	if (fd < 0 || fstat(fd, &info) || !S_ISREG(info.st_mode))
		return is_shortage(fd) ? fd : -ENOENT;
	if (file->fd < 0 || info.st_ino != file->inode || (uint64_t)info.st_size < file->offset) {
		SWAP(file->fd, fd);
		file->inode = info.st_ino;
		file->offset = 0;
	}
	file->size = info.st_size;
	return 0;
}

int line_file_read(struct line_file *file, int (*take)(void *context, const char *lines),
		   void *context)
{
	auto_free char *text = malloc(MIN(file->size - file->offset, READ_SIZE) + 1);

	if (!text)
		return -ENOMEM;
	while (file->offset < file->size) {
		ssize_t len = file_read_at(file->fd, text,
					   MIN(file->size - file->offset, READ_SIZE), file->offset);
		char *end = len > 0 ? memrchr(text, '\n', len) : NULL;
		int err;

		if (!end && len == READ_SIZE) {
			file->offset += len;
			continue;
		}
		/* The last line may be unfinished. */
		if (!end)
			return (int)MIN(len, 0);
		blank_lines_with_nuls(text, end - text);
		end[1] = '\0';
		err = take(context, text);
		if (err)
			return err;
		file->offset += end + 1 - text;
	}
	return 0;
}
