/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds a process's perf-PID.map, decides whether to believe it, and reads what is new in it. */
#pragma once

#include "program/files.h"
#include "program/handle.h"

/* The times are in ns since 1970. */
struct jit_process {
	int32_t pid;
	int32_t own_pid; /* in its own namespace; 0 until it has been looked for */
	uid_t users[2];	 /* real and effective */
	bool is_live;
	bool is_contained;    /* its /tmp is not ours */
	uint64_t start_ticks; /* tells it from another with its pid; 0 if we never saw it */
	uint64_t mapped_at;   /* of its first code that we know of, or 0 */
	uint64_t started_at;
	uint64_t ended_by; /* 0 while it may live */
};

/* How far a map has been read. Its last bytes tell whether it has been started afresh since. */
struct jit_position {
	uint64_t offset;
	char tail[256];
	struct file_stamp stamp;
};

/* One look at a map. It owns all that it has. */
struct jit_look {
	struct jit_process process;
	struct jit_position position;
	struct jit_position first; /* where this process's own lines begin */
	char *symfs;		   /* or NULL */
	int handles[HANDLE_ROLE_COUNT];

	bool only_finds;   /* it reads no lines */
	bool is_rewritten; /* what was read before no longer counts */
	struct buf text;
};

/*
 * Brings @look up to date, and may block. -EPERM if the map has the wrong owner, -EMLINK if it
 * has other names, and -EFBIG if it is too large.
 */
int jit_file_look(struct jit_look *look);
