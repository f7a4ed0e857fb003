/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* mount -o remount. The helper passes its options to the daemon, in an ioctl on the mount's root.
 */
#pragma once

#include "daemon.h"

void op_ioctl(fuse_req_t req, fuse_ino_t ino, unsigned int command, void *argument,
	      struct fuse_file_info *info, unsigned int flags, const void *input, size_t input_size,
	      size_t output_size);
/* In the helper: has the daemon of the mount take @options. */
int remount_ask(const struct options *options, struct error *error);
