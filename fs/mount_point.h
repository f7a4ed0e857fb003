/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/*
 * Checks that @path is a directory, and gives its absolute path, to be freed. With @may_clear, a
 * mount there whose daemon has died is removed first.
 */
int mount_point_resolve(const char *path, bool may_clear, char **ret, struct error *error);

int check_fuse_device(struct error *error);
