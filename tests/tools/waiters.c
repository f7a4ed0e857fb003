// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * waiters COUNT: that many threads are in rt_sigtimedwait() at once. Then each returns, and makes
 * the call once more, one thread at a time.
 */
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_THREADS 8192
#define STACK_SIZE 65536

static sigset_t go;
static sem_t started;
static pid_t latest;

static void *wait_twice(void *unused)
{
	latest = gettid();
	sem_post(&started);
	sigwaitinfo(&go, NULL);
	sigtimedwait(&go, NULL, &(struct timespec){ 0 });
	return NULL;
}

static bool is_waiting(pid_t thread)
{
	char path[64], place[64] = "";
	FILE *file;

	snprintf(path, sizeof(path), "/proc/self/task/%d/wchan", thread);
	file = fopen(path, "r");
	if (!file)
		exit(1);
	if (!fgets(place, sizeof(place), file))
		*place = 0;
	fclose(file);
	return strstr(place, "sigtimedwait");
}

int main(int argc, char **argv)
{
	static pthread_t threads[MAX_THREADS];
	long count = argc == 2 ? strtol(argv[1], NULL, 10) : -1;
	pthread_attr_t attributes;

	if (count < 0 || count > MAX_THREADS)
		return 2;
	sigemptyset(&go);
	sigaddset(&go, SIGUSR1);
	sigprocmask(SIG_BLOCK, &go, NULL);
	sem_init(&started, 0, 0);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	for (long i = 0; i < count; i++) {
		if (pthread_create(&threads[i], &attributes, wait_twice, NULL) ||
		    sem_wait(&started))
			return 1;
		while (!is_waiting(latest))
			sched_yield();
	}
	for (long i = 0; i < count; i++)
		if (pthread_kill(threads[i], SIGUSR1) || pthread_join(threads[i], NULL))
			return 1;
	return 0;
}
