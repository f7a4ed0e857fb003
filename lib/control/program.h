/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The file that a uprobe goes in. */
#pragma once

#include "base/error.h"
#include "base/pids.h"

/*
 * Opens a program or a library, by its path, by its name on PATH, or as library_find() does for
 * the @followed processes. A relative path is from the directory of task @user.
 */
int program_open(const char *name, pid_t user, const struct pid_list *followed,
		 struct error *error);
