// SPDX-License-Identifier: LGPL-2.1-or-later
/* The mount helper: it returns once the daemon that it starts is answering, or has failed. */
#include <fcntl.h>
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "daemon.h"
#include "remount.h"
#include "session.h"

#define PROGRAM "mount.tracefs-view"

/* The exit codes of mount(8). */
enum exit_code {
	EXIT_USAGE = 1, /* or permission */
	EXIT_SYSTEM = 2,
	EXIT_MOUNT = 32,
};

static void print_message(const char *message)
{
	fprintf(stderr, PROGRAM ": %s\n", message);
}

static void print_logged(const char *message, void *context)
{
	print_message(message);
}

static int report(int err, enum exit_code usual, const struct error *error)
{
	print_message(error->message);
	if (err == -EACCES || err == -EPERM)
		return EXIT_USAGE;
	if (err == -ENODEV || is_shortage(err) || err == -EAGAIN)
		return EXIT_SYSTEM;
	return usual;
}

static void tune_process(void)
{
	struct rlimit files;

	/* Each CPU being read takes two descriptors. */
	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	/* One thread frees what another made, so with more arenas, keep= would leak. */
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, 2 * MIB);
	mallopt(M_TRIM_THRESHOLD, 4 * MIB);
	/* A recording past the limit on file size must fail, not kill us. */
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
}

static void leave_terminal(int parent)
{
	auto_close int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	setsid();
	for (int fd = STDIN_FILENO; null >= 0 && fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	if (chdir("/") || write(parent, "", 1) != 1)
		print_message("the helper has gone");
	close(parent);
}

/* @parent is told of success, unless it is negative. */
static int run(struct options *options, int parent)
{
	struct daemon daemon;
	struct error error;
	int err, code = 0;

	tune_process();
	daemon_init(&daemon, options, options->stays_in_foreground ? print_logged : NULL);
	if ((err = daemon_check(&daemon, &error)))
		code = report(err, EXIT_USAGE, &error);
	else if ((err = daemon_start(&daemon, &error)))
		code = report(err, EXIT_MOUNT, &error);

	if (!code && options->is_verbose) {
		printf(PROGRAM ": %s %s on %s\n", options->source ?: "the running kernel",
		       options->only_checks ? "can be mounted" : "mounted", options->directory);
		fflush(stdout);
	}
	if (!code && !options->only_checks) {
		if (parent >= 0)
			leave_terminal(parent);
		session_serve(&daemon);
	}
	daemon_deinit(&daemon, code);
	return code;
}

/* The fork comes before anything else, since a ring's mapping and threads would not survive it. */
static int run_in_background(struct options *options)
{
	struct error error;
	int ends[2], status;
	pid_t child = pipe2(ends, O_CLOEXEC) ? -1 : fork();
	char byte;

	if (child < 0)
		return report(fail_errno(&error, last_errno(), "cannot start the daemon"),
			      EXIT_SYSTEM, &error);
	close(ends[!child ? 0 : 1]);
	if (!child) {
		/* A script's pipes and locks are not ours to keep open. */
		dup2(ends[1], STDERR_FILENO + 1);
		closefrom(STDERR_FILENO + 2);
		fcntl(STDERR_FILENO + 1, F_SETFD, FD_CLOEXEC);
		return run(options, STDERR_FILENO + 1);
	}
	if (read(ends[0], &byte, 1) == 1)
		return 0;
	if (waitpid(child, &status, 0) == child && WIFEXITED(status))
		return WEXITSTATUS(status);
	print_message("the daemon died while starting");
	return EXIT_SYSTEM;
}

static int enter_namespace(const char *path, struct error *error)
{
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || setns(fd, CLONE_NEWNS))
		return fail_errno(error, last_errno(), "cannot enter the mount namespace %s", path);
	return 0;
}

/*
 * Opens a placeholder for each standard descriptor that is closed. Otherwise the next file opened
 * would get its number, receive our messages, and be closed when the daemon leaves its terminal.
 */
static bool reserve_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/", O_PATH) < 0)
			return false;
	return true;
}

static int print_help(void)
{
	auto_buf struct buf help = { 0 };

	options_print_help(&help);
	fwrite(help.data, 1, help.len, stdout);
	return help.failed;
}

int main(int argc, char **argv)
{
	struct options options __attribute__((cleanup(options_deinit)));
	struct error error;
	int err = options_parse(argc, argv, &options, &error);

	if (!err && !reserve_standard_descriptors())
		err = fail_errno(&error, last_errno(), "cannot open /");
	if (!err && options.namespace)
		err = enter_namespace(options.namespace, &error);
	if (err)
		return report(err, EXIT_USAGE, &error);
	if (options.wants_help)
		return print_help();
	if (options.wants_version) {
		puts(PROGRAM " " TFV_VERSION);
		return 0;
	}
	if (options.is_remount)
		return (err = remount_ask(&options, &error)) ?
			       report(err, err == -EINVAL ? EXIT_USAGE : EXIT_MOUNT, &error) :
			       0;
	return options.stays_in_foreground || options.only_checks ? run(&options, -1) :
								    run_in_background(&options);
}
