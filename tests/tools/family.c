// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * family [wait]: four threads each call getppid() 100 times, and start five children that call it
 * once. With "wait", the threads first print a line, and wait for the end of stdin.
 */
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS 4

static bool waits;

/* Something for a uprobe to be on. */
__attribute__((noinline)) int ask_for_parent(int round);

int ask_for_parent(int round)
{
	return getppid() ? round : -1;
}

static void *work(void *result)
{
	char byte;

	if (waits && (write(STDOUT_FILENO, "\n", 1) != 1 || read(STDIN_FILENO, &byte, 1)))
		return NULL;
	for (int i = 0; i < 100; i++)
		if (ask_for_parent(i) != i)
			return NULL;
	for (int i = 0; i < 5; i++) {
		pid_t child = _Fork();

		if (!child)
			_exit(!getppid());
		waitpid(child, NULL, 0);
	}
	return result;
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];
	void *result = argv;
	sigset_t blocked;

	/* Under ptrace, it would make a fork start again. */
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGCHLD);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	waits = argc > 1;
	for (int i = 0; i < THREADS; i++)
		if (pthread_create(&threads[i], NULL, work, argv))
			return 1;
	for (int i = 0; i < THREADS && result; i++)
		pthread_join(threads[i], &result);
	return !result || write(STDOUT_FILENO, "done\n", 5) != 5;
}
