/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * One mount. A single thread receives the kernel's requests and answers those that are quick; the
 * workers do whatever reads a trace.
 */
#pragma once

#include <fuse_lowlevel.h>

#include "control/control.h"
#include "evictor.h"
#include "exec/exec.h"
#include "node.h"
#include "options.h"

struct daemon {
	struct options *options;
	char *mount_point;
	int claim;
	char *record_path;
	struct record_options record; /* with that path, which is absolute */
	struct error_log *log;
	struct control *control; /* NULL for a saved trace */
	struct setup setup;	 /* until the control takes it */
	struct source *source;
	struct instance *root;
	struct recorder *recorder;
	struct exec exec;
	struct timespec mounted_at;

	/* The receiving thread's alone. */
	struct fuse_session *session;
	struct fuse_buf request;
	int signals;
	bool is_mounted;
	dev_t device; /* of the mount */
	bool is_answering;
	bool has_interrupt;
	uint64_t recheck_at; /* when to look again at the interrupted opens that go on, or 0 */
	bool is_stopping;
	struct node_table nodes;
	struct evictor evictor;
	struct recent_stats recent_stats;

	pthread_mutex_t remount_lock; /* for the options that a remount changes */

	pthread_mutex_t lock;
	LIST_HEAD(, open_file) files;
	size_t file_count;
	size_t file_bytes; /* the fixed bytes that they hold */
};

/* Modes alone would not keep root from changing the kernel with another user's rights. */
static inline bool is_from_owner(fuse_req_t req)
{
	return fuse_req_ctx(req)->uid == getuid();
}

/* daemon.c */

void daemon_init(struct daemon *daemon, struct options *options, error_log_listener *listener);
/* Checks the options against the system, and changes nothing. */
int daemon_check(struct daemon *daemon, struct error *error);
/* Returns once the mount answers; with only_checks, before mounting. */
int daemon_start(struct daemon *daemon, struct error *error);
/* Undoes whatever was done. If it @has_failed to start, not even a recording is left. */
void daemon_deinit(struct daemon *daemon, bool has_failed);

/* session.c */

int session_mount(struct daemon *daemon, struct error *error);
/* Until unmount, or a signal to stop. */
void session_serve(struct daemon *daemon);
void session_end(struct daemon *daemon);

/* directory.c */

struct stat node_attributes(const struct daemon *daemon, const struct node *node, uint64_t size);
void op_lookup(fuse_req_t req, fuse_ino_t parent, const char *name);
void op_forget(fuse_req_t req, fuse_ino_t ino, uint64_t count);
void op_getattr(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info);
void op_statfs(fuse_req_t req, fuse_ino_t ino);
void op_readlink(fuse_req_t req, fuse_ino_t ino);
void op_readdir(fuse_req_t req, fuse_ino_t ino, size_t size, off_t offset,
		struct fuse_file_info *info);

/* file_ops.c */

void op_open(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info);
void op_read(fuse_req_t req, fuse_ino_t ino, size_t size, off_t offset,
	     struct fuse_file_info *info);
void op_lseek(fuse_req_t req, fuse_ino_t ino, off_t offset, int whence,
	      struct fuse_file_info *info);
void op_poll(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info,
	     struct fuse_pollhandle *handle);
void op_flush(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info);
void op_release(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info);

/* Takes a request for the attributes of a file, if it is a stream whose end is or was sought. */
bool stream_answers_getattr(fuse_req_t req, struct node *node, const struct fuse_file_info *info);

/*
 * Answers the waiting requests that the kernel has interrupted; with @all, every one. Returns
 * whether it spared an open, whose signal was not one that ends a process.
 */
bool requests_cancel(struct daemon *daemon, bool all);

/* remount.c */

void op_ioctl(fuse_req_t req, fuse_ino_t ino, unsigned int command, void *argument,
	      struct fuse_file_info *info, unsigned int flags, const void *input, size_t input_size,
	      size_t output_size);
/* In the helper: has the daemon of the mount take @options. */
int remount_ask(const struct options *options, struct error *error);

/* open_file.c */

/* Has the work on them given up, so that the workers can stop soon. */
void open_files_abandon(struct daemon *daemon);
/* Once the workers have stopped. */
void open_files_close_all(struct daemon *daemon);
