// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Makes the same calls by four ways in turn, so that only the stack tells one from the next. Way N
 * closes the descriptor 1000 + N, and calls getppid().
 *
 *     turns ROUNDS [THREADS [NAP_MICROSECONDS]]
 *
 * With no arguments, it reads those three from each line of its input, and answers with a line.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_THREADS 16

#define APART __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("" : : : "memory")

static long rounds, nap;

void call(int way);

APART void call(int way)
{
	close(1000 + way);
	getppid();
	if (nap)
		usleep(nap);
	NO_TAIL_CALL();
}

#define DEFINE_WAY(number)                   \
	static APART void way_##number(void) \
	{                                    \
		call(number);                \
		NO_TAIL_CALL();              \
	}

DEFINE_WAY(0)
DEFINE_WAY(1)
DEFINE_WAY(2)
DEFINE_WAY(3)

static APART void *take_turns(void *unused)
{
	for (long i = 0; i < rounds; i++) {
		way_0();
		way_1();
		way_2();
		way_3();
	}
	return unused;
}

static void run(const char *first, const char *second, const char *third)
{
	long count = second ? strtol(second, NULL, 10) : 1;
	pthread_t threads[MAX_THREADS];

	rounds = strtol(first, NULL, 10);
	nap = third ? strtol(third, NULL, 10) : 0;
	if (count > MAX_THREADS)
		abort();
	for (long i = 0; i < count; i++)
		if (pthread_create(&threads[i], NULL, take_turns, NULL))
			abort();
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
	char words[3][16];

	if (argc > 1) {
		run(argv[1], argv[2], argc > 2 ? argv[3] : NULL);
		return 0;
	}
	while (puts("ready") >= 0 && !fflush(stdout) &&
	       scanf("%15s %15s %15s", words[0], words[1], words[2]) == 3)
		run(words[0], words[1], words[2]);
	return 0;
}
