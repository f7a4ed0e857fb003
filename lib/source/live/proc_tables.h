/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Reads tables of descriptors from /proc, and asks the kernel who shares them. Each of these can
 * wait for ever on a task that is stuck in an exec, so they are for errands. What fails is left
 * out.
 */
#pragma once

#include "task/listings.h"

/* Adds the processes whose table of @kind another process uses too. */
void proc_find_sharers(enum table_kind kind, struct pid_set *sharers);

/* Appends a listing for each table that the threads of @pid's process have, with nothing but its
 * users. */
void proc_list_users(int32_t pid, struct fd_listings *out);

/*
 * Adds descriptor @number, or if that is negative all of them, as the listing's first user has
 * them. A socket is named PROTOCOL:[INODE].
 */
void proc_list_descriptors(struct fd_listing *listing, int32_t number);
