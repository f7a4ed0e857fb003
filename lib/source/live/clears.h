/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Counts the writes to tracefs that reset a ring. The ring has no such counter, and once more has
 * been written than before, nothing else tells a reset from an overrun. Thread-safe.
 */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>

#include "base/util.h"

#define CLEAR_PATH_SIZE 64

enum clear_kind {
	CLEAR_BY_TRUNCATING, /* as for trace */
	CLEAR_BY_WRITING,    /* as for trace_clock */
	CLEAR_BY_ANY_WRITE,  /* for a file whose value shows whether the write reset the ring */
};

struct clear_watch {
	LIST_ENTRY(clear_watch) link;
	enum clear_kind kind;
	int descriptor;
	char path[CLEAR_PATH_SIZE];
	uint64_t truncated_at; /* the file's mtime */
	bool is_being_written;
	uint64_t count;
};

struct clears {
	pthread_mutex_t lock;
	int inotify;	  /* -1 if there is none: then only the counters show a reset */
	uint64_t read_at; /* by the clock of mtimes, a time before any event that is yet to be read
			   */
	LIST_HEAD(, clear_watch) watches;
};

void clears_init(struct clears *clears);
/* It has no watches. */
void clears_deinit(struct clears *clears);

/* Several watches may be on one file. None keeps its instance from being removed. */
void clears_watch(struct clears *clears, struct clear_watch *watch, int dir, const char *path,
		  enum clear_kind kind);
void clears_unwatch(struct clears *clears, struct clear_watch *watch);

/*
 * Gives how many clears each of @count watches has seen, including every write that has returned by
 * now.
 */
void clears_count(struct clears *clears, const struct clear_watch *watches, size_t count,
		  uint64_t *ret);
