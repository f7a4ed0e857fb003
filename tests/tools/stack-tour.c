// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Goes through the kinds of frame that an unwinder finds hard. It is built with no frame pointers.
 * Its tracer, tests/unit/unwind.c, looks at every instruction between two SIGUSR2s.
 */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define APART __attribute__((noinline))
#define USE(value) __asm__ volatile("" : : "r"(value) : "memory")

static APART void leaf(void)
{
	USE(0);
}

/*
 * Its first call goes through the PLT to the loader, whose frame is based on rbx. clock_gettime()
 * would not do: it starts again after each tick, so in slow single steps it never ends.
 */
static APART void enter_the_vdso(void)
{
	struct timespec resolution;

	clock_getres(CLOCK_MONOTONIC, &resolution);
	USE(&resolution);
}

static APART void grow_frame(size_t size)
{
	char *room = alloca(size);

	USE(room);
	enter_the_vdso();
	USE(room);
}

/* With both, gcc finds the frame by an expression. */
static APART void realign_frame(size_t size)
{
	char aligned[64] __attribute__((aligned(64))), *room = alloca(size);

	USE(aligned);
	grow_frame(size);
	USE(room);
}

/* NOLINTNEXTLINE(misc-no-recursion): it is there to make a deep stack. */
static APART void recurse(int depth)
{
	if (depth)
		recurse(depth - 1);
	else
		realign_frame(100);
	USE(depth);
}

static int compare(const void *a, const void *b)
{
	leaf();
	return *(const int *)a - *(const int *)b;
}

static void handle_inner(int number)
{
	leaf();
	USE(number);
}

static void handle_outer(int number)
{
	raise(SIGHUP);
	USE(number);
}

static void *run_thread(void *argument)
{
	recurse(3);
	return argument;
}

int main(void)
{
	int numbers[] = { 3, 1, 4, 1, 5 };
	pthread_t thread;

	signal(SIGHUP, handle_inner);
	signal(SIGUSR1, handle_outer);
	if (pthread_create(&thread, NULL, run_thread, NULL) || pthread_join(thread, NULL))
		return 1;
	raise(SIGUSR2);
	recurse(60);
	qsort(numbers, 5, sizeof(int), compare);
	raise(SIGUSR1);
	raise(SIGUSR2);
	return 0;
}
