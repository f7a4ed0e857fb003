/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* FUSE's requests on open files, which become a pipeline's, and their answers. */
#pragma once

#include "daemon.h"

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
