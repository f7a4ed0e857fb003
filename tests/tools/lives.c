// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Tasks that change. Each calls getpgid() with a number from which a test can tell its name.
 *
 *	lives rename N		renames itself to n1, n2..., and calls on another CPU
 *	lives threads N		starts N threads, which exit at once
 *	lives sibling		names a thread "named", which calls with 1; then calls with 2
 *	lives exec PROGRAM...	calls exec from a second thread
 *	lives churn N		starts N threads, one after the other
 */
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define MAX_THREADS 1000

static pthread_barrier_t barrier;

/* To the CPU that is number @index among those that it may use, counting round. */
static void move_to(const cpu_set_t *allowed, int index)
{
	int cpu = -1;
	cpu_set_t one;

	for (int left = index % CPU_COUNT(allowed); left >= 0; left -= !!CPU_ISSET(cpu, allowed))
		cpu++;
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	sched_setaffinity(0, sizeof(one), &one);
}

static void rename_often(int count)
{
	cpu_set_t allowed;
	char name[16];

	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (int n = 1; n <= count; n++) {
		snprintf(name, sizeof(name), "n%d", n);
		move_to(&allowed, 1);
		prctl(PR_SET_NAME, name);
		move_to(&allowed, 0);
		getpgid(n);
	}
}

static void *call(void *unused)
{
	getpgid(1);
	return NULL;
}

static void *wait_and_call(void *unused)
{
	pthread_barrier_wait(&barrier);
	return call(NULL);
}

static void *exec(void *argv)
{
	execvp(*(char **)argv, argv);
	err(1, "%s", *(char **)argv);
}

static pthread_t start(void *(*run)(void *), void *argument)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, run, argument))
		errx(1, "cannot start a thread");
	return thread;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	int count = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
	pthread_t threads[MAX_THREADS];

	if (!strcmp(mode, "rename")) {
		rename_often(count);
	} else if (!strcmp(mode, "threads") && count <= MAX_THREADS) {
		for (int i = 0; i < count; i++)
			threads[i] = start(call, NULL);
		for (int i = 0; i < count; i++)
			pthread_join(threads[i], NULL);
	} else if (!strcmp(mode, "churn")) {
		while (count-- > 0)
			pthread_join(start(call, NULL), NULL);
	} else if (!strcmp(mode, "sibling")) {
		pthread_barrier_init(&barrier, NULL, 2);
		*threads = start(wait_and_call, NULL);
		pthread_setname_np(*threads, "named");
		pthread_barrier_wait(&barrier);
		pthread_join(*threads, NULL);
		getpgid(2);
	} else if (!strcmp(mode, "exec") && argc > 2) {
		pthread_join(start(exec, argv + 2), NULL);
	} else {
		errx(2,
		     "usage: lives rename|threads|churn N, lives sibling, or lives exec PROGRAM...");
	}
	return 0;
}
