// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * planted-times: its main thread computes, sleeps and waits for a lock, in a function for each. It
 * prints a line for each of them: the name, the ns that passed in it, and the ns of CPU among
 * those.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <time.h>

#define MS 1000000LL
#define ROUNDS 2

/* Each stays a function of its own, and ends in no tail call. */
#define FRAME __attribute__((noinline))
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t is_wanted, is_held;

static long long now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000 * MS + time.tv_nsec;
}

static FRAME void compute(void)
{
	long long end = now(CLOCK_THREAD_CPUTIME_ID) + 100 * MS;

	while (now(CLOCK_THREAD_CPUTIME_ID) < end)
		for (int i = 0; i < 20000; i++)
			KEEP_FRAME();
}

static FRAME void take_a_nap(void)
{
	nanosleep(&(struct timespec){ .tv_nsec = 75 * MS }, NULL);
	KEEP_FRAME();
}

static FRAME void wait_for_lock(void)
{
	sem_post(&is_wanted);
	sem_wait(&is_held);
	pthread_mutex_lock(&lock);
	pthread_mutex_unlock(&lock);
	KEEP_FRAME();
}

static void *hold_lock(void *unused)
{
	for (int i = 0; i < ROUNDS; i++) {
		sem_wait(&is_wanted);
		pthread_mutex_lock(&lock);
		sem_post(&is_held);
		nanosleep(&(struct timespec){ .tv_nsec = 50 * MS }, NULL);
		pthread_mutex_unlock(&lock);
	}
	return NULL;
}

int main(void)
{
	struct phase {
		const char *name;
		void (*run)(void);
		long long passed, cpu;
	} phases[] = { { .name = "compute", .run = compute },
		       { .name = "take_a_nap", .run = take_a_nap },
		       { .name = "wait_for_lock", .run = wait_for_lock } };
	pthread_t holder;

	if (sem_init(&is_wanted, 0, 0) || sem_init(&is_held, 0, 0) ||
	    pthread_create(&holder, NULL, hold_lock, NULL))
		return 1;
	for (int i = 0; i < ROUNDS * 3; i++) {
		struct phase *phase = &phases[i % 3];
		long long start = now(CLOCK_MONOTONIC), cpu = now(CLOCK_THREAD_CPUTIME_ID);

		phase->run();
		phase->cpu += now(CLOCK_THREAD_CPUTIME_ID) - cpu;
		phase->passed += now(CLOCK_MONOTONIC) - start;
	}
	for (int i = 0; i < 3; i++)
		printf("%s %lld %lld\n", phases[i].name, phases[i].passed, phases[i].cpu);
	return pthread_join(holder, NULL);
}
