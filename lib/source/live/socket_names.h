/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The ends of sockets, from the tables in /proc/PID/net. One thread uses it at a time. */
#pragma once

#include <sys/types.h>

#include "base/array.h"
#include "base/buf.h"
#include "base/hash_map.h"

/* The tables that have been read. All zeroes has none. */
struct socket_names {
	ARRAY(struct socket_table) tables;
};

void socket_names_deinit(struct socket_names *names);

/* A datagram socket can be connected again, so those tables are only good for a moment. */
void socket_names_expire(struct socket_names *names);

/*
 * @name is as /proc has it for a descriptor of @pid, but with a socket's protocol: TCP:[INODE].
 * This appends it, with the socket's ends where they can be found.
 */
void socket_names_print(struct socket_names *names, pid_t pid, const char *name, struct buf *out);
