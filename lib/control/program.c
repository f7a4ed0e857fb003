// SPDX-License-Identifier: LGPL-2.1-or-later
#include "control/program.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/process.h"
#include "control/library.h"

/* mount(8) gives its helper no PATH. */
#define USUAL_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* Opening a device could act on it, and opening a file of our own mount would wait for ourselves.
 */
static int open_elf(const char *path)
{
	auto_close int place = open(path, O_PATH | O_CLOEXEC);
	auto_close int fd = -1;
	char magic[SELFMAG], link[32];
	struct statfs filesystem;
	struct stat info;

	if (place < 0 || fstat(place, &info) || fstatfs(place, &filesystem))
		return last_errno();
	if (!S_ISREG(info.st_mode) || info.st_size < SELFMAG ||
	    filesystem.f_type == TRACEFS_MAGIC ||
	    (filesystem.f_type == FUSE_SUPER_MAGIC && !(info.st_mode & S_IXUSR)))
		return -ENOEXEC;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", place);
	fd = open(link, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return last_errno();
	if (file_read_at(fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0)
		return -ENOEXEC;
	return take_fd(&fd);
}

static int open_on_path(const char *name)
{
	auto_free char *directories = strdup(getenv("PATH") ?: USUAL_PATH);
	auto_buf struct buf path = { 0 };
	int fd = -ENOENT;

	for (char *rest = directories; rest && fd == -ENOENT; buf_clear(&path)) {
		buf_printf(&path, "%s/%s", strsep(&rest, ":"), name);
		fd = buf_string(&path) ? open_elf(path.data) : -ENOMEM;
	}
	return fd;
}

static int open_by_path(const char *name, pid_t user)
{
	auto_buf struct buf path = { 0 };
	char directory[PROC_PATH_SIZE];

	if (*name != '/' && user)
		buf_add_str(&path, proc_path(directory, user, "cwd/"));
	buf_add_str(&path, name);
	return buf_string(&path) ? open_elf(path.data) : -ENOMEM;
}

int program_open(const char *name, pid_t user, const struct pid_list *followed, struct error *error)
{
	auto_buf struct buf library = { 0 };
	bool is_path = strchr(name, '/');
	int fd = is_path ? open_by_path(name, user) : open_on_path(name);

	if (fd == -ENOENT && !is_path) {
		int err = library_find(name, followed, &library, error);

		if (err && err != -ENOENT)
			return err;
		fd = err ?: open_elf(library.data);
	}
	if (fd == -ENOENT && !is_path)
		return fail(
			error, -EINVAL,
			"%s is neither on PATH nor a library: give its path, with %%2F for each /",
			name);
	if (fd == -ENOEXEC)
		return fail(error, -EINVAL, "%s is not a compiled program or library", name);
	if (fd < 0)
		error_format(error, -fd, "cannot open %s", name);
	return fd >= 0 || is_shortage(fd) ? fd : -EINVAL;
}
