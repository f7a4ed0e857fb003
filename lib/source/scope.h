/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Whose events an instance that we have set up is for, where the kernel's filters cannot say it
 * all. */
#pragma once

#include "base/pids.h"

struct scope {
	bool is_started;       /* for one open file: it has no events but those enabled for that */
	atomic_bool has_ended; /* so has every task that it follows */

	/* If there are any, spans are of these tasks only, and of those that they start. */
	struct pid_list tasks;

	/* The tasks and processes that read the trace, or NULL. Any thread may add one. */
	struct pid_set *left_out;
};
