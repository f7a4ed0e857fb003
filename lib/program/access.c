// SPDX-License-Identifier: LGPL-2.1-or-later
#include "program/access.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* @right is that of others, such as S_IROTH. */
static bool grants(const struct file_stamp *file, const struct file_stamp *program, mode_t right)
{
	/* chown often leaves root's group on another's file. */
	bool is_member = program && program->group && program->group == file->group;

	return (program && program->owner == file->owner) ||
	       file->mode & (is_member ? right << 3 : right);
}

/* Goes down @path from @root, and follows no link. */
static bool leads_to(int root, const char *path, const struct file_stamp *file,
		     const struct file_stamp *program)
{
	auto_free char *names = strdup(path);
	auto_close int at = fcntl(root, F_DUPFD_CLOEXEC, 0);
	struct file_stamp stamp;

	for (char *rest = names ? names + 1 : NULL; rest;) {
		auto_close int parent = take_fd(&at);

		if (!file_stamp_read(parent, &stamp) || !grants(&stamp, program, S_IXOTH))
			return false;
		at = openat(parent, strsep(&rest, "/"), O_PATH | O_NOFOLLOW | O_CLOEXEC);
	}
	return file_stamp_read(at, &stamp) && file_stamp_has_same_content(&stamp, file);
}

bool access_is_open_to(const struct file_stamp *program, int root, int fd)
{
	auto_close int our_root = handle_open(O_DIRECTORY, "/");
	char link[32], path[PATH_MAX] = "";
	struct file_stamp file;

	if (!file_stamp_read(fd, &file))
		return false;
	if (program &&
	    (!program->owner || program->owner == geteuid() || program->owner == file.owner))
		return true;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (!grants(&file, program, S_IROTH) || readlink(link, path, sizeof(path) - 1) <= 0)
		return false;
	/* The path is from the root of the file's own mount namespace. */
	return leads_to(our_root, path, &file, program) || leads_to(root, path, &file, program);
}
