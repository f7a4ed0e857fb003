// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Programs whose CPU time is known, for a sampler. Times are in ms of a thread's own CPU time.
 *
 * spinners shares MS          half of it in half(), 30% in three_tenths() and 20% in fifth()
 * spinners threads COUNT MS   says "ready", and at the end of its input each thread spins in
 * worker() spinners births MS          says "ready", and starts threads until its input ends. The
 * last 50 spin. spinners maps COUNT MS      for each line of input: maps code COUNT times, spins,
 * and says "done"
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
#define LATE_THREADS 50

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
			sum += step;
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

static void *do_nothing(void *unused)
{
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

/* Each starts the next and exits, so at any moment some thread has only just been born. */
static void *relay(void *unused)
{
	pthread_detach(pthread_self());
	if (!poll(&(struct pollfd){ STDIN_FILENO, .events = POLLIN }, 1, 0)) {
		pthread_join(start(do_nothing), NULL);
		start(relay);
		return NULL;
	}
	for (int i = 0; i < LATE_THREADS; i++)
		start(worker);
	return NULL;
}

static void map_and_spin(long count)
{
	int self = open("/proc/self/exe", O_RDONLY);
	char line[16];

	while (fgets(line, sizeof(line), stdin)) {
		for (long i = 0; i < count; i++)
			munmap(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, self, 0), 4096);
		half((double)spin_ms);
		say("done");
	}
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
	if (!strcmp(argv[1], "maps")) {
		map_and_spin(strtol(argv[2], NULL, 10));
		return 0;
	}
	pthread_rwlock_wrlock(&gate);
	if (!strcmp(argv[1], "births"))
		start(relay);
	for (long left = strcmp(argv[1], "threads") ? 0 : strtol(argv[2], NULL, 10); left; left--)
		start(worker);
	say("ready");
	open_gate_at_end_of_input();
}
