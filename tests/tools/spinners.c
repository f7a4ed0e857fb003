// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Programs whose CPU time is known, for a sampler. Times are in ms of a thread's own CPU time.
 *
 * shares MS: half of it in half(), 30% in three_tenths() and 20% in fifth().
 * threads COUNT MS: says "ready". At the end of its input, each thread spins in worker().
 * births MS: says "ready", and starts threads until its input ends. Then ten spin in worker().
 * orphan MS: the main thread exits at once, and another does as obey does.
 * obey MS: says "ready" before each line of input, which is "spin", "map" or a program to exec.
 */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noinline))
#define LATE_THREADS 10
#define MAPPINGS 20000

static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;
static long spin_ms;

static double cpu_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* @step differs between the callers, so the compiler cannot fold them into one. */
static inline __attribute__((always_inline)) void spin(double ms, unsigned int step)
{
	volatile unsigned int sum = 0;

	for (double end = cpu_ms() + ms; cpu_ms() < end;)
		for (int i = 0; i < 50000; i++)
			sum = sum + step;
}

static OWN_FRAME void half(double ms)
{
	spin(ms, 5);
}

static OWN_FRAME void three_tenths(double ms)
{
	spin(ms, 3);
}

static OWN_FRAME void fifth(double ms)
{
	spin(ms, 2);
}

static OWN_FRAME void *worker(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	pthread_rwlock_rdlock(&gate);
	spin((double)spin_ms, 7);
	return NULL;
}

static void say(const char *word)
{
	puts(word);
	fflush(stdout);
}

static pthread_t start(void *(*run)(void *))
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, run, NULL))
		exit(1);
	return thread;
}

static _Noreturn void open_gate_at_end_of_input(void)
{
	while (getchar() != EOF)
		continue;
	pthread_rwlock_unlock(&gate);
	pthread_exit(NULL);
}

/* Each starts the next and rests, so several are always alive, and one has only just been born. */
static void *relay(void *unused)
{
	pthread_detach(pthread_self());
	if (!poll(&(struct pollfd){ STDIN_FILENO, .events = POLLIN }, 1, 0)) {
		usleep(100);
		start(relay);
		usleep(5000);
		return NULL;
	}
	for (int i = 0; i < LATE_THREADS; i++)
		start(worker);
	return NULL;
}

static void map_often(void)
{
	int self = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);

	for (int i = 0; i < MAPPINGS; i++)
		munmap(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, self, 0), 4096);
}

static void *obey(void *argv)
{
	char line[256];

	for (say("ready"); scanf("%255s", line) == 1; say("ready")) {
		if (!strcmp(line, "spin"))
			half((double)spin_ms);
		else if (!strcmp(line, "map"))
			map_often();
		else
			execv(line, argv);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	spin_ms = strtol(argv[argc - 1], NULL, 10);
	if (!strcmp(argv[1], "shares")) {
		half(0.5 * (double)spin_ms);
		three_tenths(0.3 * (double)spin_ms);
		fifth(0.2 * (double)spin_ms);
		return 0;
	}
	if (!strcmp(argv[1], "obey")) {
		obey(argv);
		return 0;
	}
	if (!strcmp(argv[1], "orphan")) {
		start(obey);
		pthread_exit(NULL);
	}
	pthread_rwlock_wrlock(&gate);
	if (!strcmp(argv[1], "births"))
		start(relay);
	for (long left = strcmp(argv[1], "threads") ? 0 : strtol(argv[2], NULL, 10); left; left--)
		start(worker);
	say("ready");
	open_gate_at_end_of_input();
}
