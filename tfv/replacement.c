// SPDX-License-Identifier: LGPL-2.1-or-later
#include "replacement.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

static char *name_sibling(const char *path, const char *name, char sibling[PATH_MAX])
{
	snprintf(sibling, PATH_MAX, "%.*s%s", (int)(basename(path) - path), path, name);
	return sibling;
}

int replacement_create(const char *path)
{
	char directory[PATH_MAX];
	int fd = open(name_sibling(path, "", directory), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	FILE *elsewhere;

	if (fd >= 0)
		return fd;
	/* One may be allowed to write a file, and not its directory. */
	elsewhere = tmpfile();
	if (!elsewhere)
		return -1;
	fd = fcntl(fileno(elsewhere), F_DUPFD_CLOEXEC, 0);
	fclose(elsewhere);
	return fd;
}

/*
 * Gives @fd the owner and mode of @old. False if a rename would still lose a link, or an extended
 * attribute such as an ACL.
 */
static bool take_attributes(int fd, int old)
{
	struct stat info;

	/* A new file inherits its directory's default ACL. */
	fremovexattr(fd, "system.posix_acl_access");
	if (fstat(old, &info) || info.st_nlink > 1 ||
	    flistxattr(old, NULL, 0) != flistxattr(fd, NULL, 0))
		return false;
	return !fchown(fd, info.st_uid, info.st_gid) && !fchmod(fd, info.st_mode & ACCESSPERMS);
}

static bool rename_over(int fd, const char *path)
{
	char link[32], name[32], sibling[PATH_MAX];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	snprintf(name, sizeof(name), ".tfv-%d", getpid());
	if (linkat(AT_FDCWD, link, AT_FDCWD, name_sibling(path, name, sibling), AT_SYMLINK_FOLLOW))
		return false;
	if (!rename(sibling, path))
		return true;
	unlink(sibling);
	return false;
}

/* The room is reserved first, so that a full disk fails this before it has changed anything. */
static bool copy_over(int fd, int old)
{
	off_t size = lseek(fd, 0, SEEK_END), copied = 0;

	if (size && fallocate(old, FALLOC_FL_KEEP_SIZE, 0, size) && errno != EOPNOTSUPP)
		return false;
	lseek(old, 0, SEEK_SET);
	while (copied < size)
		if (sendfile(old, fd, &copied, 1 << 30) <= 0)
			return false;
	return !ftruncate(old, size);
}

bool replacement_commit(int fd, int old, const char *path)
{
	return (take_attributes(fd, old) && rename_over(fd, path)) || copy_over(fd, old);
}
