/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A recording's file of objects and their names, which may be growing. Thread-safe. */
#pragma once

#include "decode/symbols/objects.h"
#include "source/recording/line_file.h"

struct name_file {
	pthread_mutex_t lock;
	struct line_file lines;
	struct objects *objects; /* a reference */
	size_t room;		 /* for more offsets */
};

/* Even if it fails, deinit it. */
int name_file_init(struct name_file *file);
void name_file_deinit(struct name_file *file);

/* Tells the objects what is new in @dir, and gives a stamp of how much that has come to. */
int name_file_update(struct name_file *file, int dir, uint64_t *stamp);
