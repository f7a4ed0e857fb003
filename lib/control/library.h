/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which file a library's name stands for. No code of the library is run to find that out. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/pids.h"

/*
 * Gives a path to the library @name, which may lack ".so" or its version. That is the copy that one
 * of @users has mapped, or else the one that the loader would take. -ENOENT, with no message, if
 * there is none.
 */
int library_find(const char *name, const struct pid_list *users, struct buf *path,
		 struct error *error);
