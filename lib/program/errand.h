/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Any use of another's file can wait for ever, as on a dead file server, and only a fatal signal
 * ends the wait. So each such job is an errand: it gets a thread, which is left behind if it
 * sticks.
 */
#pragma once

#include <semaphore.h>
#include <stdbool.h>

#include "base/util.h"

/* Whatever it uses must be its own, since it can outlive its caller. */
struct errand {
	void (*run)(struct errand *errand);
	void (*destroy)(struct errand *errand);
	uint64_t place; /* errands that are likely to stick together have the same */
	bool downloads; /* it may then wait for much longer */

	sem_t is_done;
	_Atomic pid_t pid;
	bool has_run, is_abandoned;
};

/*
 * Runs @errand, and waits for it. After a failure it is no longer the caller's: -ETIMEDOUT if it
 * has stuck, and -EBUSY if too many others have.
 */
int errand_run(struct errand *errand);
