/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A file that takes another's place once it is whole. Until then it has no name to leave behind. */
#pragma once

#include <stdbool.h>

/* Returns a descriptor, or -1 with errno set. @path is absolute. */
int replacement_create(const char *path);

/* Gives @path, which is open as @old, the contents of @fd. Sets errno if it fails. */
bool replacement_commit(int fd, int old, const char *path);
