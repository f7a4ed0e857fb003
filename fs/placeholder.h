/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The placeholder is the size that a file has until it is opened. Some archivers ask for the size
 * first, and then copy that many bytes. A smaller file fails them with a short read. The checks
 * here fail them on a larger file, which they would otherwise truncate in silence.
 */
#pragma once

#include <fuse_lowlevel.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/util.h"

/* It is also the block size: with a size above that, wc -c would seek instead of reading. */
#define PLACEHOLDER_SIZE (16 * MIB)

#define MAX_RECENT_STATS 256

/* The tasks that have lately been told the placeholder. Only the receiving thread uses it. */
struct recent_stats {
	struct recent_stat {
		pid_t pid;
		uint64_t inode;
		fuse_ino_t node;
	} stats[MAX_RECENT_STATS];
	size_t next;
};

void recent_stats_add(struct recent_stats *recent, struct recent_stat stat);
/* Whether the task of @open has asked about that path before, by a lookup of its own. */
bool recent_stats_take(struct recent_stats *recent, struct recent_stat open);

/*
 * What shows whether the reader of one open file takes the placeholder for its size. Only @reached
 * is used by other threads.
 */
struct size_belief {
	bool has_placeholder; /* it asked for the size before the open */
	bool has_asked_again;
	bool reads_at_once; /* as diff does, which reads on afterwards */
	bool is_being_tested;
	bool is_cached; /* we see its reads only as the page cache's */
	_Atomic uint64_t reached;
};

/* These are for a file whose true @size is known, or is UINT64_MAX for a stream. */

bool belief_is_too_small(const struct size_belief *belief, uint64_t size);

/*
 * May shorten a read. False if it is the last read of a reader that takes the placeholder for the
 * size.
 */
bool belief_allows_read(struct size_belief *belief, uint64_t size, uint64_t offset, size_t *len);
void belief_note_read(struct size_belief *belief, uint64_t end);

/* False if the reader has stopped at the placeholder. */
bool belief_allows_close(const struct size_belief *belief, uint64_t size);
