/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A recording's file of lines, which may grow or be replaced. One thread uses it at a time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct line_file {
	int fd; /* held open, so that no later file gets its inode number */
	ino_t inode;
	uint64_t size;
	uint64_t offset; /* up to which it has been read */
};

#define LINE_FILE_CLOSED ((struct line_file){ .fd = -1 })

void line_file_close(struct line_file *file);

/* Looks at @name in @dir again, and starts over if it is another file now. -ENOENT if it is none.
 */
int line_file_refresh(struct line_file *file, int dir, const char *name);

static inline bool line_file_is_unread(const struct line_file *file)
{
	return !file->offset;
}

/* Gives @take the whole lines that are new, many at a time. If that fails, they are still new. */
int line_file_read(struct line_file *file, int (*take)(void *context, const char *lines),
		   void *context);
