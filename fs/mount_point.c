// SPDX-License-Identifier: LGPL-2.1-or-later
#include "mount_point.h"

#include <fcntl.h>
#include <libgen.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/un.h>

#define FUSE_DEVICE "/dev/fuse"
#define CLAIM_PATIENCE_MS 5000

/* Resolves @path without looking at it, since a mount whose daemon has died cannot answer. */
static char *resolve_dead(const char *path)
{
	auto_free char *for_parent = strdup(path);
	auto_free char *for_name = strdup(path);
	auto_free char *parent = for_parent ? realpath(dirname(for_parent), NULL) : NULL;
	char *whole;

	if (!parent || !for_name ||
	    asprintf(&whole, "%s/%s", strcmp(parent, "/") ? parent : "", basename(for_name)) < 0)
		return NULL;
	return whole;
}

static bool is_our_mount(const char *path)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	const struct mntent *entry;
	bool is_ours = false;

	while (mounts && (entry = getmntent(mounts)))
		if (!strcmp(entry->mnt_dir, path))
			is_ours = !strcmp(entry->mnt_type, "fuse.tracefs-view");
	if (mounts)
		endmntent(mounts);
	return is_ours;
}

static bool clear_dead_mount(const char *path)
{
	auto_free char *absolute = resolve_dead(path);

	return absolute && is_our_mount(absolute) &&
	       !umount2(absolute, MNT_DETACH | UMOUNT_NOFOLLOW);
}

int mount_point_resolve(const char *path, bool may_clear, char **ret, struct error *error)
{
	struct stat info;
	int err = stat(path, &info) ? last_errno() : 0;

	if (err == -ENOTCONN && may_clear && clear_dead_mount(path))
		err = stat(path, &info) ? last_errno() : 0;
	if (err == -ENOTCONN)
		return fail(error, err, "the daemon of %s has died: run umount on it first", path);
	if (err == -ENOENT)
		return fail(error, err, "mount point %s does not exist: create it with mkdir",
			    path);
	if (!err && !S_ISDIR(info.st_mode))
		return fail(error, -ENOTDIR, "mount point %s is not a directory: give one last",
			    path);
	if (!err && geteuid() && access(path, W_OK))
		return fail(error, -EACCES,
			    "no permission to mount on %s: use a directory of your own", path);
	if (!err && !(*ret = realpath(path, NULL)))
		err = last_errno();
	return err ? fail_errno(error, err, "cannot use mount point %s", path) : 0;
}

/*
 * The lock is an abstract socket's name, since a lock on the directory would keep its filesystem
 * busy.
 */
int mount_point_claim(const char *path)
{
	auto_close int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un name = { AF_UNIX, "" };
	struct stat directory, namespace;

	if (fd < 0 || stat(path, &directory) || stat("/proc/self/ns/mnt", &namespace))
		return -1;
	snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1, "tracefs-view/%jx/%jx/%jx",
		 (uintmax_t) namespace.st_ino, (uintmax_t)directory.st_dev,
		 (uintmax_t)directory.st_ino);
	for (int waited = 0; bind(fd, (struct sockaddr *)&name, sizeof(name)); waited++) {
		if (errno != EADDRINUSE || waited == CLAIM_PATIENCE_MS)
			return -1;
		usleep(1000);
	}
	return take_fd(&fd);
}

int mount_point_device(const char *path, dev_t *ret)
{
	struct statx info;

	if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT, 0,
		  &info))
		return last_errno();
	*ret = makedev(info.stx_dev_major, info.stx_dev_minor);
	return 0;
}

int check_fuse_device(struct error *error)
{
	auto_close int fd = open(FUSE_DEVICE, O_RDWR | O_CLOEXEC);

	if (fd >= 0)
		return 0;
	if (errno == EACCES || errno == EPERM)
		return fail(error, -EACCES, "no permission to open " FUSE_DEVICE ": run as root");
	if (errno == ENOENT || errno == ENODEV || errno == ENXIO)
		return fail(error, -ENODEV,
			    FUSE_DEVICE
			    " is missing: run `modprobe fuse`, or give the container the device");
	return fail_errno(error, last_errno(), "cannot open " FUSE_DEVICE);
}
