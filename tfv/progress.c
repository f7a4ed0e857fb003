// SPDX-License-Identifier: LGPL-2.1-or-later
#include "progress.h"

#include <err.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define CLEAR_LINE "\r\033[K"
#define QUIET_SECONDS 0.5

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
	static const char *const phases[] = { [TFV_WAITING] = "waiting",
					      [TFV_TRACING] = "tracing",
					      [TFV_READING] = "reading",
					      [TFV_WRITING] = "writing" };
	double seconds = seconds_since_first_call();

	if (seconds < QUIET_SECONDS || !isatty(STDERR_FILENO))
		return;
	flockfile(stderr);
	fprintf(stderr, CLEAR_LINE "tfv: %s for %.0f s, %" PRIu64 " events%s", phases[phase],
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
