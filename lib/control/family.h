/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Some processes and their descendants, as /proc shows them while they fork and exit. */
#pragma once

#include <sys/types.h>

#include "base/pids.h"

/* All zeroes is empty. */
struct family {
	struct pid_list processes; /* each that has been found, even if it has gone since */
	struct pid_set *members;   /* the same */
	struct pid_set *others; /* an orphan goes to an ancestor, so these never become members */
};

void family_deinit(struct family *family);

/* Adds the process that task @pid is in. */
int family_add(struct family *family, pid_t pid);

/*
 * Adds the members' descendants. One whose parent exits during the search may be found only by the
 * next call, which is quick, since it reads only of the processes that are new.
 */
int family_find_descendants(struct family *family);
