/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Where a uprobe goes. */
#pragma once

#include "base/error.h"
#include "base/pids.h"

/*
 * Opens a program or a library, by its path, by its name on PATH, or as library_find() does for
 * the @followed processes. A relative path is from the directory of task @user.
 */
int program_open(const char *name, pid_t user, const struct pid_list *followed,
		 struct error *error);

/* The offset in the file @fd of the function @symbol. @name is for messages. */
int program_find_symbol(int fd, const char *name, const char *symbol, uint64_t *ret,
			struct error *error);
