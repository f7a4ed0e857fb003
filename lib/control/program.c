// SPDX-License-Identifier: LGPL-2.1-or-later
#include "control/program.h"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/file.h"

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

/* libc.so is a linker script, and libc.so.6 the library. */
static int open_library_in(const char *directory, const char *name)
{
	auto_buf struct buf pattern = { 0 };
	glob_t found = { 0 };
	int fd = -ENOENT;

	buf_printf(&pattern, "%s/%s%s", directory, name, strstr(name, ".so") ? "*" : ".so*");
	if (buf_string(&pattern) && !glob(pattern.data, 0, NULL, &found))
		for (size_t i = 0; i < found.gl_pathc && fd < 0; i++)
			fd = open_elf(found.gl_pathv[i]);
	globfree(&found);
	return fd < 0 ? -ENOENT : fd;
}

/* It is never loaded, for that would run its code. */
static int open_library(const char *name)
{
	void *self = dlopen(NULL, RTLD_LAZY);
	auto_free Dl_serinfo *search = NULL;
	Dl_serinfo sizes;
	int fd = -ENOENT;

	if (!dlinfo(self, RTLD_DI_SERINFOSIZE, &sizes) && (search = malloc(sizes.dls_size))) {
		*search = sizes;
		dlinfo(self, RTLD_DI_SERINFO, search);
	}
	for (unsigned int i = 0; search && i < search->dls_cnt && fd < 0; i++)
		fd = open_library_in(((Dl_serpath *)search->dls_serpath)[i].dls_name, name);
	dlclose(self);
	return fd < 0 ? open_library_in("/usr/local/lib", name) : fd;
}

static int open_by_path(const char *name, pid_t user)
{
	auto_buf struct buf path = { 0 };

	if (*name != '/')
		buf_printf(&path, "/proc/%d/cwd/", user ?: getpid());
	buf_add_str(&path, name);
	return buf_string(&path) ? open_elf(path.data) : -ENOMEM;
}

int program_open(const char *name, pid_t user, struct error *error)
{
	bool is_path = strchr(name, '/');
	int fd = is_path ? open_by_path(name, user) : open_on_path(name);

	if (fd == -ENOENT && !is_path)
		fd = open_library(name);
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
