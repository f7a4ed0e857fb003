// SPDX-License-Identifier: LGPL-2.1-or-later
#include "init.h"

#include <err.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "command.h"

/* After tfv has been killed, its guard has this long to clean up. */
#define GRACE_SECONDS 10

/* Returns whether @child was among those that have ended. */
static bool reap(pid_t child, int *status)
{
	bool has_ended = false;
	int any;

	for (pid_t pid; (pid = waitpid(-1, &any, WNOHANG)) > 0;) {
		if (pid == child)
			*status = any;
		has_ended |= pid == child;
	}
	return has_ended;
}

/* A terminal signals its whole foreground group, but a hangup goes only to the session's leader. */
static bool is_for_us_alone(const siginfo_t *info)
{
	return info->si_code != SI_KERNEL || info->si_signo == SIGALRM ||
	       (info->si_signo == SIGHUP && getsid(0) == getpid());
}

static int serve(pid_t child, const sigset_t *signals)
{
	siginfo_t info;
	int status = 0;

	while (!reap(child, &status))
		if (sigwaitinfo(signals, &info) > 0 && info.si_signo != SIGCHLD &&
		    is_for_us_alone(&info))
			kill(child, info.si_signo);
	return status;
}

/* Our exit would kill them all anyway. The guard blocks this signal, and so goes on. */
static void await_guard(void)
{
	static const struct timespec grace = { .tv_sec = GRACE_SECONDS };
	time_t deadline = time(NULL) + GRACE_SECONDS;
	sigset_t child;
	pid_t pid;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	kill(-1, SIGTERM);
	while ((pid = waitpid(-1, NULL, WNOHANG)) >= 0 && time(NULL) < deadline)
		if (!pid)
			sigtimedwait(&child, NULL, &grace);
}

void init_split(void)
{
	sigset_t all, inherited_mask;
	sighandler_t inherited;
	pid_t child;
	int status;

	if (getpid() != 1)
		return;
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &inherited_mask);
	inherited = signal(SIGCHLD, SIG_DFL);
	child = fork();
	if (child < 0)
		err(EXIT_OWN_FAILURE, "cannot start a process");
	if (!child) {
		signal(SIGCHLD, inherited);
		sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
		return;
	}
	status = serve(child, &all);
	if (WIFEXITED(status))
		_exit(WEXITSTATUS(status));
	await_guard();
	_exit(128 + WTERMSIG(status));
}
