/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Whole-file helpers. All return a negative errno on failure. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"

/*
 * Opens @path under @dir for reading. It follows no link and opens only regular files and
 * directories, so that a saved trace cannot lead outside itself or hang us on a FIFO.
 */
int file_open_beneath(int dir, const char *path);

/*
 * Appends all of @fd to @out and puts an uncounted NUL after it; -EFBIG if that is over @limit.
 * Trusts no st_size, and makes its first read large: some tracefs files answer only once.
 */
int file_read_fd(int fd, size_t limit, struct buf *out);

/* file_open_beneath(), then file_read_fd(). */
int file_read(int dir, const char *path, size_t limit, struct buf *out);

/* Reads @len bytes at @offset. Returns fewer only at the end of the file. */
ssize_t file_read_at(int fd, void *to, size_t len, uint64_t offset);

int file_write_fd(int fd, const char *bytes, size_t len);
int file_write_at(int fd, const char *bytes, size_t len, uint64_t offset);

/* A file with no name, in $TMPDIR or else /var/tmp, which is seldom in memory. */
int file_create_temporary(void);
const char *file_temporary_directory(void);

/* Stops the walk by returning non-zero, which file_each_subdir() then returns. */
typedef int subdir_visitor(void *context, const char *name);

/* Visits the directories in @path under @dir, in no particular order. */
int file_each_subdir(int dir, const char *path, subdir_visitor *visit, void *context);
