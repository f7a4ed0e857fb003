/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The tree by path, one whole file at a time, for a program that has no mount. */
#pragma once

#include "tree/files.h"

/* These follow @path from @root. The caller deinitialises @place if they succeed. */
int path_find_directory(const struct place *root, const char *path, struct place *place,
			struct error *error);
int path_find_file(const struct place *root, const char *path, struct place *place,
		   const struct file_type **type, struct error *error);

enum copy_phase {
	COPY_WAITING, /* for the event of when= */
	COPY_TRACING, /* it takes events as they are written */
	COPY_READING, /* those that are held */
	COPY_WRITING,
};

typedef void copy_listener(void *context, enum copy_phase phase, uint64_t events);

/* How to copy a file. All zeroes refuses one that never ends. */
struct copy_options {
	bool can_stop;
	copy_listener
		*listener; /* it hears of each phase, and of the first three at each tick too */
	void *context;
};

int file_copy(const struct file_type *type, const struct place *place, int fd,
	      struct copy_options options, struct error *error);
