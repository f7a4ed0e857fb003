// SPDX-License-Identifier: LGPL-2.1-or-later
#include "base/thread.h"

#include <signal.h>

#include "base/util.h"

/* The usual 8 MiB for each of thirty threads would use up a small limit on address space. */
#define STACK_SIZE (2 * MIB)

int thread_start(const char *name, void *(*run)(void *), void *context, pthread_t *ret)
{
	pthread_attr_t attributes;
	sigset_t all, saved;
	int err;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	pthread_sigmask(SIG_SETMASK, &all, &saved);
	err = pthread_create(ret, &attributes, run, context);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	pthread_attr_destroy(&attributes);
	if (!err)
		pthread_setname_np(*ret, name);
	return -err;
}

bool semaphore_wait_for(sem_t *semaphore, uint64_t nanoseconds)
{
	uint64_t until = read_clock(CLOCK_REALTIME) + nanoseconds;

	return !sem_timedwait(semaphore,
			      &(struct timespec){ (time_t)(until / SEC), (long)(until % SEC) });
}
