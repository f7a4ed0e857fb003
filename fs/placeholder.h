/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The size that a file has until it is opened. Some archivers ask for it first, and then copy that
 * many bytes. A smaller file fails them with a short read. This fails them on a larger one.
 */
#pragma once

#include <fuse_lowlevel.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/util.h"

/* It is the block size too. With any more, wc -c would seek by it, and not read. */
#define PLACEHOLDER_SIZE (16 * MIB)

#define MAX_RECENT_STATS 256

/* Who has been given it lately. It is the receiving thread's alone. */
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

/* What the reader of one open file may believe. Only @reached is for other threads too. */
struct size_belief {
	bool has_placeholder; /* it asked before the open */
	bool has_asked_again;
	bool reads_at_once; /* as diff does, which reads on afterwards */
	bool is_being_tested;
	bool is_cached; /* we see its reads only as the page cache's */
	_Atomic uint64_t reached;
};

/* These are for a file whose true @size is known, or is UINT64_MAX for a stream. */

bool belief_is_too_small(const struct size_belief *belief, uint64_t size);

/* May shorten a read. False if it is the last of a reader that takes the placeholder for the size.
 */
bool belief_allows_read(struct size_belief *belief, uint64_t size, uint64_t offset, size_t *len);
void belief_note_read(struct size_belief *belief, uint64_t end);

/* False if the reader has stopped at the placeholder. */
bool belief_allows_close(const struct size_belief *belief, uint64_t size);
