/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/*
 * Checks that @path is a directory, and gives its absolute path, to be freed. With @may_clear, a
 * mount there whose daemon has died is removed first.
 */
int mount_point_resolve(const char *path, bool may_clear, char **ret, struct error *error);

/*
 * umount does not wait for its daemon, which may yet remove an instance or finish a recording. This
 * waits a while for the last one on @path, and returns a descriptor to close at the very end, or
 * -1.
 */
int mount_point_claim(const char *path);

/* The device of the topmost filesystem on @path. That filesystem is not asked anything. */
int mount_point_device(const char *path, dev_t *ret);

int check_fuse_device(struct error *error);
