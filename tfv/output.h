/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Where the answer goes, and what stderr shows meanwhile. */
#pragma once

#include <stdbool.h>
#include <tracefs-view.h>

struct output {
	int fd;
	const char *path; /* NULL for stdout */
	bool is_new;
	bool has_begun;
};

/* Says why, if it fails. A file keeps what it has until output_begin(), for the path may be wrong.
 */
bool output_open(struct output *output, const char *path, const char *source, const char *file);
void output_begin(struct output *output);
/* Returns false if what was written may not have reached the file. */
bool output_close(struct output *output);

/* Any thread may call these. The first shows nothing unless stderr is a terminal and the work is
 * long. */
void show_progress(enum tfv_phase phase, uint64_t events);
void show_message(const char *message, void *context);
void hide_progress(void);
