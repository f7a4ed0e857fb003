/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Writes every event of a live instance to a directory, as one more reader of it. */
#pragma once

#include "source/source.h"

struct recorder;

/* Whether @path could take a recording. Changes nothing. */
int recorder_check_path(const char *path, struct error *error);

/* @max_size is 0 for no limit. Its threads are running when it returns. */
int recorder_start(struct instance *instance, const char *path, uint64_t max_size,
		   struct recorder **ret, struct error *error);

/* Writes out every event up to now, and frees @recorder, which may be NULL. */
void recorder_stop(struct recorder *recorder);

/* Stops, and removes what recorder_start() made: for a mount that failed after all. */
void recorder_discard(struct recorder *recorder);

/* Appends `key: value` lines for the status file. Any thread may call it. */
void recorder_print_status(struct recorder *recorder, struct buf *out);
