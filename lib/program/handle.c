// SPDX-License-Identifier: LGPL-2.1-or-later
#include "program/handle.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/error.h"

int handle_open(int flags, const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;
	int len, handle;

	va_start(arguments, format);
	len = vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	if (len < 0 || len >= PATH_MAX)
		return -ENAMETOOLONG;
	handle = open(path, O_PATH | O_CLOEXEC | flags);
	return handle < 0 ? last_errno() : handle;
}

int handle_open_in_root(int root, const char *path, int flags)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC | flags,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	int handle = root < 0 ? -1 : (int)syscall(SYS_openat2, root, path, &how, sizeof(how));

	if (root < 0)
		return -ENOENT;
	return handle < 0 ? last_errno() : handle;
}

static uint64_t nanoseconds_of(struct statx_timestamp time)
{
	return time.tv_sec < 0 ? 0 : time.tv_sec * SEC + time.tv_nsec;
}

static bool read_stamp(int fd, int flags, struct file_stamp *ret)
{
	struct statx info;

	if (fd < 0 || statx(fd, "", AT_EMPTY_PATH | flags, STATX_BASIC_STATS | STATX_MNT_ID, &info))
		return false;
	*ret = (struct file_stamp){ .device = makedev(info.stx_dev_major, info.stx_dev_minor),
				    .inode = info.stx_ino,
				    .size = info.stx_size,
				    .mount = info.stx_mnt_id,
				    .written_at = nanoseconds_of(info.stx_mtime),
				    .changed_at = nanoseconds_of(info.stx_ctime),
				    .owner = info.stx_uid,
				    .group = info.stx_gid,
				    .mode = info.stx_mode,
				    .is_regular = S_ISREG(info.stx_mode),
				    .is_deleted = !info.stx_nlink };
	ret->has_other_names = info.stx_nlink > 1 || info.stx_attributes & STATX_ATTR_MOUNT_ROOT;
	return true;
}

bool file_stamp_read(int fd, struct file_stamp *ret)
{
	return read_stamp(fd, AT_STATX_DONT_SYNC, ret);
}

/* The kernel's own files look regular, but reading one can have effects. */
static bool is_kernel_interface(int handle)
{
	struct statfs filesystem;

	return !fstatfs(handle, &filesystem) &&
	       (filesystem.f_type == PROC_SUPER_MAGIC || filesystem.f_type == SYSFS_MAGIC ||
		filesystem.f_type == DEBUGFS_MAGIC || filesystem.f_type == TRACEFS_MAGIC);
}

int handle_read(int handle, struct file_stamp *ret)
{
	char path[32];
	int fd;

	if (handle < 0)
		return handle;
	if (!read_stamp(handle, 0, ret))
		return last_errno();
	if (!ret->is_regular || !ret->size || is_kernel_interface(handle))
		return -EINVAL;
	/* Without O_NONBLOCK, the holder of a lease could keep us waiting. */
	snprintf(path, sizeof(path), "/proc/self/fd/%d", handle);
	fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return fd < 0 ? last_errno() : fd;
}

static void close_all(struct cache_entry *entry)
{
	struct handles *handles = container_of(entry, struct handles, entry);

	for (size_t i = 0; i < HANDLE_ROLE_COUNT; i++) {
		close_guarded(&handles->fds[i]);
		handles->fds[i] = -1;
	}
}

void handles_init(struct handles *handles)
{
	pthread_mutex_init(&handles->lock, NULL);
	handles->entry =
		(struct cache_entry){ CACHE_DESCRIPTORS, &handles->lock, .drop = close_all };
	for (size_t i = 0; i < HANDLE_ROLE_COUNT; i++)
		handles->fds[i] = -1;
}

void handles_deinit(struct handles *handles)
{
	guard(&handles->lock);
	cache_resize(&handles->entry, 0);
	close_all(&handles->entry);
}

void handles_put(struct handles *handles, enum handle_role role, int handle)
{
	size_t count = 0;

	if (handle < 0)
		return;
	guard(&handles->lock);
	close_guarded(&handles->fds[role]);
	handles->fds[role] = fcntl(handle, F_DUPFD_CLOEXEC, 0);
	for (size_t i = 0; i < HANDLE_ROLE_COUNT; i++)
		count += handles->fds[i] >= 0;
	cache_keep(&handles->entry, HANDLE_IDLE_TIME);
	cache_resize(&handles->entry, count);
}

int handles_get(struct handles *handles, enum handle_role role)
{
	guard(&handles->lock);
	cache_keep(&handles->entry, HANDLE_IDLE_TIME);
	return handles->fds[role] < 0 ? -1 : fcntl(handles->fds[role], F_DUPFD_CLOEXEC, 0);
}

void handles_keep(struct handles *handles, uint64_t nanoseconds)
{
	guard(&handles->lock);
	cache_keep(&handles->entry, nanoseconds);
}
