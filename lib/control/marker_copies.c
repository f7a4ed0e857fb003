// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Linux 6.17 to 6.19 take an instance off their list of copies by linking it to itself. A write
 * that is at that instance then copies its marker for ever, with its CPU locked up, and so no RCU
 * grace period ends. Putting the instance back on the list lets the write go on.
 */
#include "control/marker_copies.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/thread.h"
#include "base/util.h"

#define FIRST_TIMEOUT (100 * MSEC)
#define MAX_TRIES 16

static void *await_grace_period(void *has_passed)
{
	syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0);
	sem_post(has_passed);
	return NULL;
}

/* Returns false if a write may have been caught. */
static bool try_to_stop(struct tracefs_instance *instance, uint64_t timeout)
{
	bool has_stopped;
	sem_t has_passed;
	pthread_t thread;

	sem_init(&has_passed, 0, 0);
	tracefs_instance_file_write(instance, COPY_MARKERS, "0");
	if (thread_start("tfv-grace", await_grace_period, &has_passed, &thread))
		return false;
	has_stopped = semaphore_wait_for(&has_passed, timeout);
	if (!has_stopped)
		tracefs_instance_file_write(instance, COPY_MARKERS, "1");
	pthread_join(thread, NULL);
	return has_stopped;
}

void marker_copies_stop(struct tracefs_instance *instance)
{
	long long is_copying;

	if (tracefs_instance_file_read_number(instance, COPY_MARKERS, &is_copying) || !is_copying)
		return;
	for (int tries = 1; tries <= MAX_TRIES; tries++)
		if (try_to_stop(instance, tries * FIRST_TIMEOUT))
			return;
	/* A write also leaves the list at an instance that is off, but then it fails. */
	tracefs_trace_off(instance);
	tracefs_instance_file_write(instance, COPY_MARKERS, "0");
}
