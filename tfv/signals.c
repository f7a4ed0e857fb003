// SPDX-License-Identifier: LGPL-2.1-or-later
#include "signals.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* timeout(1) sends its signal twice, and a hangup comes from both the shell and the kernel. */
#define ECHO_MS 1000

static _Atomic(struct tfv_source *) tracing;
static pid_t command_pid;

/* Only the handler has these. It runs on the main thread, with every signal blocked. */
static bool ends_with_command;
static bool has_stopped;
static int64_t stopped_at_ms;

static int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000) + now.tv_nsec / 1000000;
}

static bool command_is_running(void)
{
	siginfo_t info = { 0 };

	return command_pid && !waitid(P_PID, command_pid, &info, WEXITED | WNOHANG | WNOWAIT) &&
	       !info.si_pid;
}

static void stop_trace(void)
{
	if (has_stopped)
		return;
	has_stopped = true;
	stopped_at_ms = now_ms();
	if (tracing)
		tfv_source_stop(tracing);
}

/*
 * A terminal signals its whole foreground group, so the command has those already. But a hangup
 * goes only to the session's leader.
 */
static void pass_on(int number, const siginfo_t *info)
{
	bool is_from_kernel = info->si_code == SI_KERNEL;

	if (is_from_kernel && number == SIGHUP && getsid(0) == getpid()) {
		kill(command_pid, SIGHUP);
		kill(command_pid, SIGCONT);
	} else if (!is_from_kernel || number == SIGALRM) {
		kill(command_pid, number);
	}
}

/* A command may survive SIGTERM or SIGHUP, and is then still traced. */
static void handle_for_command(int number, const siginfo_t *info)
{
	if (number != SIGCHLD)
		pass_on(number, info);
	if (number == SIGINT)
		stop_trace();
	ends_with_command |= number == SIGTERM || number == SIGHUP;
}

/* A second signal ends tfv at once, in case the answer takes too long. */
static void handle_alone(int number, const siginfo_t *info)
{
	bool asks_to_end = number == SIGINT || number == SIGTERM || number == SIGHUP;
	bool is_typed = number == SIGINT && info->si_code == SI_KERNEL;

	if (asks_to_end && has_stopped && (is_typed || now_ms() - stopped_at_ms >= ECHO_MS)) {
		signal(number, SIG_DFL);
		raise(number);
	} else if (asks_to_end || ends_with_command) {
		stop_trace();
	}
}

static void handle(int number, siginfo_t *info, void *context)
{
	int saved_errno = errno;

	if (command_is_running())
		handle_for_command(number, info);
	else
		handle_alone(number, info);
	errno = saved_errno;
}

/* A signal that nohup or a shell has set to be ignored stays ignored. */
static void catch_signal(int number)
{
	struct sigaction action = { .sa_sigaction = handle,
				    .sa_flags = SA_SIGINFO | SA_RESTART | SA_NOCLDSTOP },
			 old;

	sigfillset(&action.sa_mask);
	if (!sigaction(number, NULL, &old) && old.sa_handler != SIG_IGN)
		sigaction(number, &action, NULL);
}

void signals_catch(struct tfv_source *source, pid_t command)
{
	sigset_t child;

	tracing = source;
	command_pid = command;
	catch_signal(SIGINT);
	catch_signal(SIGTERM);
	catch_signal(SIGHUP);
	if (!command)
		return;
	catch_signal(SIGQUIT);
	catch_signal(SIGUSR1);
	catch_signal(SIGUSR2);
	catch_signal(SIGALRM);
	catch_signal(SIGCHLD);
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	pthread_sigmask(SIG_UNBLOCK, &child, NULL);
}

void signals_forget_source(void)
{
	tracing = NULL;
}
