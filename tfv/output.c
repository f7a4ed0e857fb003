// SPDX-License-Identifier: LGPL-2.1-or-later
#include "output.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define CLEAR_LINE "\r\033[K"
#define QUIET_SECONDS 0.5

static bool is_binary(const char *file)
{
	return !fnmatch("@(raw|metadata|*.dat|*.data)", basename(file), FNM_EXTMATCH);
}

static bool is_same_file(int fd, const char *path)
{
	struct stat a, b;

	return !fstat(fd, &a) && !stat(path, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

bool output_open(struct output *output, const char *path, const char *source, const char *file)
{
	*output = (struct output){ STDOUT_FILENO,
				   .path = path && strcmp(path, "-") != 0 ? path : NULL };
	if (output->path) {
		output->fd = open(output->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
		output->is_new = output->fd >= 0;
		if (output->fd < 0 && errno == EEXIST)
			output->fd = open(output->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
	}
	if (output->fd < 0)
		warn("cannot write %s", path);
	else if (source && is_same_file(output->fd, source))
		warnx("%s is the trace that is being read: write to another file", source);
	else if (is_binary(file) && isatty(output->fd))
		warnx("%s is not text: give -o FILE", basename(file));
	else
		return true;
	return false;
}

void output_begin(struct output *output)
{
	/* A pipe or a device has nothing to cut. */
	if (output->path && ftruncate(output->fd, 0) && errno != EINVAL)
		warn("cannot empty %s", output->path);
	output->has_begun = true;
}

bool output_close(struct output *output)
{
	if (output->is_new && !output->has_begun)
		unlink(output->path);
	if (!output->path || !close(output->fd))
		return true;
	warn("cannot write %s", output->path);
	return false;
}

/* Under the lock of stderr. */
static bool is_shown;

static double seconds_since_first_call(void)
{
	static struct timespec start;
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	if (!start.tv_sec && !start.tv_nsec)
		start = now;
	return (double)(now.tv_sec - start.tv_sec) + (double)(now.tv_nsec - start.tv_nsec) / 1e9;
}

void show_progress(enum tfv_phase phase, uint64_t events)
{
	double seconds = seconds_since_first_call();

	if (seconds < QUIET_SECONDS || !isatty(STDERR_FILENO))
		return;
	flockfile(stderr);
	fprintf(stderr, CLEAR_LINE "tfv: %s for %.0f s, %" PRIu64 " events%s",
		phase == TFV_WAITING ? "waiting" :
		phase == TFV_TRACING ? "tracing" :
				       "reading",
		seconds, events, phase == TFV_TRACING ? "; Ctrl-C gives the answer so far" : "");
	is_shown = true;
	funlockfile(stderr);
}

void hide_progress(void)
{
	flockfile(stderr);
	if (is_shown)
		fputs(CLEAR_LINE, stderr);
	is_shown = false;
	funlockfile(stderr);
}

void show_message(const char *message, void *context)
{
	flockfile(stderr);
	hide_progress();
	warnx("%s", message);
	funlockfile(stderr);
}
