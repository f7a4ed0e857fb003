// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/live/tracefs.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <tracefs.h>

#define USUAL_PATH "/sys/kernel/tracing"
#define ROOT_INODE 1

bool is_tracefs(const char *path)
{
	struct statfs info;

	return !statfs(path, &info) && info.f_type == TRACEFS_MAGIC;
}

/* A kernel that boots with lockdown=confidentiality lets tracefs be mounted, but puts nothing in.
 */
static bool is_empty_tracefs(const char *path)
{
	struct stat info;
	char child[PATH_MAX];

	snprintf(child, sizeof(child), "%s/README", path);
	return is_tracefs(path) && !stat(path, &info) && info.st_ino == ROOT_INODE &&
	       access(child, F_OK);
}

int tracefs_open(const char *path, struct error *error)
{
	auto_close int dir = -1;
	auto_close int header = -1;
	int err;

	if (!path && is_tracefs(USUAL_PATH))
		path = USUAL_PATH;
	if (!path && tracefs_tracing_dir_is_mounted(false, &path) != 1)
		return fail(error, -ENODEV,
			    "tracefs is not mounted: run `mount -t tracefs nodev " USUAL_PATH "`");

	dir = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	header = dir < 0 ? -1 : openat(dir, "events/header_page", O_RDONLY | O_CLOEXEC);
	if (header >= 0) {
		if (faccessat(dir, "instances", F_OK, AT_EACCESS))
			return fail(
				error, -EINVAL,
				"%s is inside tracefs: give its mount point, with -o instance=NAME",
				path);
		return take_fd(&dir);
	}
	if (dir >= 0 && errno == EPERM)
		return fail(error, -EPERM, "cannot read %s: " LOCKDOWN, path);
	err = last_errno();
	if (err == -EACCES || err == -EPERM)
		return fail(error, -EACCES,
			    "no permission to read %s: run as root, or join a group that may",
			    path);
	if (err == -ENOENT && is_empty_tracefs(path))
		return fail(error, -EPERM, "%s is empty: " LOCKDOWN, path);
	return fail_errno(error, err, "%s is not the top of tracefs", path);
}

bool is_instance_name(const char *name)
{
	return *name && !strchr(name, '/') && strlen(name) <= NAME_MAX && strcmp(name, ".") != 0 &&
	       strcmp(name, "..") != 0;
}

int tracefs_open_instance(int tracefs, const char *name)
{
	char path[PATH_MAX];
	int dir;

	if (!is_instance_name(name))
		return -ENOENT;
	snprintf(path, sizeof(path), "instances/%s", name);
	dir = openat(tracefs, path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	return dir < 0 ? last_errno() : dir;
}
