// SPDX-License-Identifier: LGPL-2.1-or-later
#include "program/errand.h"

#include <errno.h>

#include "base/pid_namespace.h"
#include "base/proc_reader.h"
#include "base/thread.h"

/* Only the looks that find the thread blocked count, so a busy machine makes none stuck. */
#define LOOK_INTERVAL (100 * MSEC)
#define MAX_IDLE_LOOKS 20
#define MAX_LOOKS 300
#define MAX_DOWNLOAD_LOOKS 6000

#define MAX_STUCK 64
#define MAX_STUCK_IN_ONE_PLACE 4

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct errand *stuck[MAX_STUCK];

static bool may_start(const struct errand *errand)
{
	size_t in_all = 0, in_place = 0;

	guard(&lock);
	for (size_t i = 0; i < MAX_STUCK; i++) {
		in_all += !!stuck[i];
		in_place += stuck[i] && stuck[i]->place == errand->place;
	}
	return in_all < MAX_STUCK && in_place < MAX_STUCK_IN_ONE_PLACE;
}

static void replace_stuck(const struct errand *old, struct errand *new)
{
	for (size_t i = 0; i < MAX_STUCK; i++) {
		if (stuck[i] == old) {
			stuck[i] = new;
			return;
		}
	}
}

/* Returns whether the caller still waits. */
static bool finish(struct errand *errand)
{
	guard(&lock);
	errand->has_run = true;
	replace_stuck(errand, NULL);
	return !errand->is_abandoned;
}

/* Returns false if it has finished after all. */
static bool abandon(struct errand *errand)
{
	guard(&lock);
	errand->is_abandoned = !errand->has_run;
	if (errand->is_abandoned)
		replace_stuck(NULL, errand);
	return errand->is_abandoned;
}

static void *run(void *context)
{
	struct errand *errand = context;

	errand->pid = gettid();
	errand->run(errand);
	if (finish(errand))
		sem_post(&errand->is_done);
	else
		errand->destroy(errand);
	thread_note_ending();
	return NULL;
}

static bool is_runnable(const struct errand *errand)
{
	auto_buf struct buf status = { 0 };

	return !errand->pid || (proc_read(pid_to_root(errand->pid), "status", &status) &&
				strstr(status.data, "\nState:\tR"));
}

/* Returns false if the thread has long been blocked, or only gets its data drop by drop. */
static bool await(struct errand *errand, pthread_t thread)
{
	unsigned int looks = 0, idle_looks = 0;
	uint64_t cpu_time = 0;
	clockid_t clock;

	while (!semaphore_wait_for(&errand->is_done, LOOK_INTERVAL)) {
		struct timespec now;

		if (is_runnable(errand) || pthread_getcpuclockid(thread, &clock) ||
		    clock_gettime(clock, &now))
			continue;
		looks++;
		idle_looks = now.tv_sec * SEC + now.tv_nsec == cpu_time ? idle_looks + 1 : 0;
		cpu_time = now.tv_sec * SEC + now.tv_nsec;
		if (errand->downloads ? looks == MAX_DOWNLOAD_LOOKS :
					looks == MAX_LOOKS || idle_looks == MAX_IDLE_LOOKS)
			return false;
	}
	return true;
}

int errand_run(struct errand *errand)
{
	pthread_t thread;
	int err;

	sem_init(&errand->is_done, 0, 0);
	err = may_start(errand) ? thread_start("tfv-file", run, errand, &thread) : -EBUSY;
	if (err) {
		errand->destroy(errand);
		return err;
	}
	if (!await(errand, thread) && abandon(errand)) {
		pthread_detach(thread);
		return -ETIMEDOUT;
	}
	pthread_join(thread, NULL);
	return 0;
}
