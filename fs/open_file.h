/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The mount's open files: which there are, what each is made from, and the limits on them all. */
#pragma once

#include "daemon.h"
#include "exec/pipeline.h"
#include "tree/opening.h"

#define MAX_OPEN_FILES 4096

struct open_file {
	struct pipeline pipeline;
	struct daemon *daemon;
	const struct file_type *type;
	struct place place;
	struct opening opening;
	bool is_stream;
	atomic_bool is_private; /* it is the mounting user's, and may hold command lines */
	atomic_bool holds_ring;
	_Atomic(struct pid_set *) left_out; /* of a stream under start/ */
	uint64_t size;
	_Atomic(struct fuse_pollhandle *) poller;
	_Atomic pid_t pid; /* of its latest user */

	/* Under the daemon's lock. The node lasts as long as an open does. */
	LIST_ENTRY(open_file) link;
	struct node *node;
	unsigned int opens;
	size_t bytes;
};

static inline struct open_file *open_file_of(struct pipeline *pipeline)
{
	return container_of(pipeline, struct open_file, pipeline);
}

/*
 * Counts one more open of @node, by task @pid. @ops has the four functions below, and the caller's
 * own.
 */
int open_file_get(struct daemon *daemon, struct node *node, pid_t pid, bool is_owner,
		  const struct pipeline_ops *ops, struct open_file **ret);
/* Makes @file, unless that is NULL, the log of @node. Counts one more open of the log, if any. */
struct open_file *open_file_hold_log(struct daemon *daemon, struct node *node,
				     struct open_file *file);
void open_file_put(struct open_file *file);

/* Gives up the work on every file, so that the workers can stop soon. */
void open_files_abandon(struct daemon *daemon);
/* Call it once the workers have stopped. */
void open_files_close_all(struct daemon *daemon);

int open_file_open(struct producer *producer, struct document **ret, struct error *error);
int open_file_accept(struct producer *producer, struct document *document, struct error *error);
void open_file_explain(struct producer *producer, const struct error *error);
void open_file_destroy(struct pipeline *pipeline);
