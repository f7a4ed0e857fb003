// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Runs itself once for each way in which a process can end, and prints each one's pid and what
 * wait() says of it.
 */
#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static char *program;
static pthread_t leader;

static void *idle(void *unused)
{
	for (;;)
		pause();
	return NULL;
}

static void start(void *(*run)(void *))
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, run, NULL))
		errx(99, "cannot start a thread");
}

static void *exit_all(void *unused)
{
	_exit(4);
}

static void *exit_alone(void *unused)
{
	syscall(SYS_exit, 5);
	return NULL;
}

static void *outlive_leader(void *unused)
{
	pthread_join(leader, NULL);
	_exit(6);
}

static void *exec_again(void *unused)
{
	execl(program, program, "exit", "from a thread", NULL);
	err(99, "exec");
}

static void *dump_core(void *unused)
{
	abort();
}

static void *await_signal(void *unused)
{
	kill(getppid(), SIGUSR1);
	return idle(NULL);
}

static void *leave_early(void *unused)
{
	start(outlive_leader);
	return exit_alone(NULL);
}

static void *break_pipe(void *unused)
{
	int ends[2];

	if (pipe(ends) || close(ends[0]) || write(ends[1], "", 1))
		warn("the pipe");
	_exit(99);
}

static const struct ending {
	const char *name;
	void *(*in_leader)(void *), *(*in_thread)(void *);
	int signal; /* that its parent sends */
} endings[] = {
	{ "alone", exit_alone, NULL, 0 },
	{ "threads", exit_all, idle, 0 },
	{ "by-thread", idle, exit_all, 0 },
	{ "early", leave_early, NULL, 0 },
	{ "exec", idle, exec_again, 0 },
	{ "abort", idle, dump_core, 0 },
	{ "pipe", break_pipe, idle, 0 },
	{ "term", await_signal, idle, SIGTERM },
	{ "kill", await_signal, idle, SIGKILL },
	{ "quit", await_signal, NULL, SIGQUIT },
	/* This is last, since an exit just after SIGUSR1 could have been a death by it. */
	{ "exit", exit_all, NULL, 0 },
};

static void run(const struct ending *ending, const sigset_t *ready)
{
	pid_t pid = fork();
	int status;

	if (!pid) {
		execl(program, program, ending->name, NULL);
		err(99, "exec");
	}
	if (ending->signal && (sigwaitinfo(ready, NULL) < 0 || kill(pid, ending->signal)))
		err(1, "signal");
	if (pid < 0 || waitpid(pid, &status, 0) != pid)
		err(1, "wait");
	if (WIFEXITED(status))
		printf("%d %d\n", pid, WEXITSTATUS(status));
	else
		printf("%d SIG%s\n", pid, sigabbrev_np(WTERMSIG(status)));
}

int main(int argc, char **argv)
{
	const struct ending *end = endings + sizeof(endings) / sizeof(*endings);
	sigset_t ready;

	program = *argv;
	leader = pthread_self();
	sigemptyset(&ready);
	sigaddset(&ready, SIGUSR1);
	sigprocmask(SIG_BLOCK, &ready, NULL);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	for (const struct ending *ending = endings; ending < end; ending++) {
		if (argc == 1) {
			run(ending, &ready);
		} else if (!strcmp(argv[1], ending->name)) {
			if (ending->in_thread)
				start(ending->in_thread);
			ending->in_leader(NULL);
		}
	}
	return 0;
}
