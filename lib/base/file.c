// SPDX-License-Identifier: LGPL-2.1-or-later
#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/error.h"

#define READ_SIZE (16 * KIB)

static int open_last(int dir, const char *name)
{
	struct stat info;
	int fd;

	/* Look first: merely opening a device can have effects. */
	if (fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW))
		return last_errno();
	if (!S_ISREG(info.st_mode) && !S_ISDIR(info.st_mode))
		return S_ISLNK(info.st_mode) ? -ELOOP : -EINVAL;
	fd = openat(dir, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	return fd < 0 ? last_errno() : fd;
}

int file_open_beneath(int dir, const char *path)
{
	auto_close int parent = -1;

	for (;;) {
		size_t len = strcspn(path, "/");
		char name[NAME_MAX + 1];
		int child;

		if (len > NAME_MAX)
			return -ENAMETOOLONG;
		memcpy(name, path, len);
		name[len] = '\0';
		if (!len || !strcmp(name, ".."))
			return -EXDEV;
		if (!path[len])
			return open_last(dir, name);

		child = openat(dir, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
		if (child < 0)
			return last_errno();
		close_guarded(&parent);
		dir = parent = child;
		path += len + 1;
	}
}

int file_read_fd(int fd, size_t limit, struct buf *out)
{
	size_t start = out->len;

	for (;;) {
		char *end = buf_reserve(out, READ_SIZE);
		ssize_t got;

		if (!end)
			return -ENOMEM;
		got = read(fd, end, out->capacity - out->len - 1);
		if (got < 0 && errno == EINTR)
			continue;
		if (got < 0)
			return last_errno();
		end[got] = '\0';
		if (!got)
			return 0;
		out->len += got;
		if (out->len - start > limit)
			return -EFBIG;
	}
}

int file_read(int dir, const char *path, size_t limit, struct buf *out)
{
	auto_close int fd = file_open_beneath(dir, path);

	return fd < 0 ? fd : file_read_fd(fd, limit, out);
}

ssize_t file_read_at(int fd, void *to, size_t len, uint64_t offset)
{
	size_t done = 0;

	while (done < len) {
		ssize_t got = pread(fd, (char *)to + done, len - done, (off_t)(offset + done));

		if (got < 0 && errno == EINTR)
			continue;
		if (got < 0)
			return last_errno();
		if (!got)
			break;
		done += got;
	}
	return (ssize_t)done;
}

int file_write_fd(int fd, const char *bytes, size_t len)
{
	while (len) {
		ssize_t done = write(fd, bytes, len);

		if (done <= 0)
			return done ? last_errno() : -EIO;
		bytes += done;
		len -= done;
	}
	return 0;
}

int file_write_at(int fd, const char *bytes, size_t len, uint64_t offset)
{
	return lseek(fd, (off_t)offset, SEEK_SET) < 0 ? last_errno() :
							file_write_fd(fd, bytes, len);
}

static bool is_subdir(int dir, const struct dirent *entry)
{
	struct stat info;

	if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
		return false;
	if (entry->d_type != DT_UNKNOWN)
		return entry->d_type == DT_DIR;
	return !fstatat(dir, entry->d_name, &info, AT_SYMLINK_NOFOLLOW) && S_ISDIR(info.st_mode);
}

int file_each_subdir(int dir, const char *path, subdir_visitor *visit, void *context)
{
	int fd = file_open_beneath(dir, path), err = 0;
	const struct dirent *entry;
	DIR *stream;

	if (fd < 0)
		return fd;
	stream = fdopendir(fd);
	if (!stream) {
		err = last_errno();
		close(fd);
		return err;
	}
	while (!err && (entry = readdir(stream)))
		if (is_subdir(fd, entry))
			err = visit(context, entry->d_name);
	closedir(stream);
	return err;
}

const char *file_temporary_directory(void)
{
	const char *directory = secure_getenv("TMPDIR");

	return directory && *directory ? directory : "/var/tmp";
}

int file_create_temporary(void)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "%s/tracefs-view-XXXXXX", file_temporary_directory());
	fd = mkostemp(path, O_CLOEXEC);
	if (fd < 0)
		return last_errno();
	unlink(path);
	return fd;
}
