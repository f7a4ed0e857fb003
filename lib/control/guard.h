/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A child process that sleeps until we have gone, however that was, and undoes what we have not. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "control/journal.h"

/* All zeroes is one that has not started. */
struct guard {
	struct journal *journal;
	pid_t pid;
	int pipe;
};

int guard_start(struct guard *guard, struct error *error);

/* Waits for it to end. */
void guard_stop(struct guard *guard);
