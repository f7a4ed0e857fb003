/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A handle is an O_PATH descriptor. It keeps a file that is deleted or out of sight within reach,
 * and neither making nor closing one opens the file, which could be a FIFO or a device.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "program/cache.h"

/* What changes when a file does. The times are in ns since 1970. */
struct file_stamp {
	dev_t device;
	uint64_t inode, size;
	uint64_t mount; /* the one that it was reached through */
	uint64_t written_at, changed_at;
	uid_t owner;
	gid_t group;
	mode_t mode;
	bool is_regular, is_deleted;
	bool has_other_names; /* it has hard links, or is mounted in this place */
};

/* These may block, and so are for an errand. They return a descriptor, or a negative errno. */

int handle_open(int flags, const char *format, ...) PRINTF_LIKE(2, 3);
/* As a process whose root is @root would find @path, whatever its links say. */
int handle_open_in_root(int root, const char *path, int flags);
/* Opens a handle's file for reading. -EINVAL unless it is an ordinary file with something in it. */
int handle_read(int handle, struct file_stamp *ret);

/* Never blocks: a file server is not asked. */
bool file_stamp_read(int fd, struct file_stamp *ret);

static inline bool file_stamp_has_same_content(const struct file_stamp *a,
					       const struct file_stamp *b)
{
	return a->device == b->device && a->inode == b->inode && a->size == b->size &&
	       a->written_at == b->written_at;
}

enum handle_role {
	HANDLE_FILE,
	HANDLE_DIRECTORY,
	HANDLE_PROCESS,
	HANDLE_ROLE_COUNT,
};

/* A handle keeps its filesystem from being unmounted, so it is closed when it has been idle. */
#define HANDLE_IDLE_TIME (60 * SEC)
/* The same, for code that has run, and whose names have yet to be read. */
#define HANDLE_UNNAMED_TIME (3600 * SEC)

/* The handles of one object, which may be closed at any time. Any thread may use them. */
struct handles {
	pthread_mutex_t lock;
	struct cache_entry entry;
	int fds[HANDLE_ROLE_COUNT];
};

void handles_init(struct handles *handles);
void handles_deinit(struct handles *handles);

/* Keeps a duplicate of @handle, unless that is negative. */
void handles_put(struct handles *handles, enum handle_role role, int handle);
/* A duplicate, or -1. */
int handles_get(struct handles *handles, enum handle_role role);
void handles_keep(struct handles *handles, uint64_t nanoseconds);
