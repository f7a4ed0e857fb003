/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The files of the tree. To add one, add a row to the table in files.c. */
#pragma once

#include "sink/document.h"
#include "tree/place.h"

/* Exactly one of @render, @export and @print is set. */
struct file_type {
	const char *name;
	unsigned int places; /* the kinds that have it */
	enum reader_mode mode;
	render_fn *render;
	int (*export)(struct reader *reader, struct document **ret, struct error *error);
	int (*print)(const struct place *place, struct buf *out, struct error *error);
};

/* Ends with a row that has no name. */
extern const struct file_type file_types[];

const struct file_type *file_type_find(const struct place *place, const char *name);

/* Whether it waits for events, rather than being fixed at open. */
bool file_is_stream(const struct file_type *type, const struct place *place);

/* A file with @print is part 0 of its document, which the caller may add to. */
int file_open(const struct file_type *type, const struct place *place, struct document **ret,
	      struct error *error);

/* Follows @path from @root. The caller deinitialises @place if this succeeds. */
int file_find(const struct place *root, const char *path, struct place *place,
	      const struct file_type **type, struct error *error);

/* Writes all of a file that ends to @fd. */
int file_copy(const struct file_type *type, const struct place *place, int fd, struct error *error);
