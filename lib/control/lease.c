// SPDX-License-Identifier: LGPL-2.1-or-later
#include "control/lease.h"

#include <fcntl.h>
#include <tracefs.h>

#include "base/error.h"
#include "base/pids.h"

/* Anyone who can open README can block a lease. By default that is root alone. */
int leases_open(void)
{
	int fd = tracefs_instance_file_open(NULL, "README", O_RDONLY | O_CLOEXEC);

	return fd < 0 ? last_errno() : fd;
}

static struct flock lock_of(struct lease lease, short type)
{
	return (struct flock){ .l_type = type,
			       .l_whence = SEEK_SET,
			       .l_start = (off_t)lease.number * PID_LIMIT + lease.pid,
			       .l_len = 1 };
}

/* A read-only file takes only shared locks, so each taker locks and then looks for a rival. */
int lease_take(int leases, struct lease lease)
{
	struct flock ours = lock_of(lease, F_RDLCK), rival = lock_of(lease, F_WRLCK);
	int err = 0;

	if (leases < 0)
		return leases;
	if (fcntl(leases, F_OFD_SETLK, &ours) || fcntl(leases, F_OFD_GETLK, &rival))
		err = last_errno();
	else if (rival.l_type != F_UNLCK)
		err = -EEXIST;
	if (err)
		lease_drop(leases, lease);
	return err;
}

void lease_drop(int leases, struct lease lease)
{
	struct flock ours = lock_of(lease, F_UNLCK);

	fcntl(leases, F_OFD_SETLK, &ours);
}
