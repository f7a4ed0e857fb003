// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * cpu-time COMMAND...: runs it, and prints how many nanoseconds of CPU the kernel has charged to
 * both of them and to all that it waited for.
 */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static long long charged(int who)
{
	struct rusage usage;

	getrusage(who, &usage);
	return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000000LL +
	       (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000LL;
}

int main(int argc, char **argv)
{
	pid_t child = argc > 1 ? fork() : -1;
	int status;

	if (!child) {
		execvp(argv[1], argv + 1);
		_exit(127);
	}
	if (child < 0 || waitpid(child, &status, 0) != child || status)
		return 1;
	printf("%lld\n", charged(RUSAGE_SELF) + charged(RUSAGE_CHILDREN));
	return 0;
}
