// SPDX-License-Identifier: LGPL-2.1-or-later
#include "placeholder.h"

/* The page cache reads no further than this ahead of a reader with a buffer of our block size. */
#define MAX_READ_AHEAD (2 * MIB)

/* An archiver's buffer is smaller than this. */
#define LARGE_READ (512 * KIB)

void recent_stats_add(struct recent_stats *recent, struct recent_stat stat)
{
	recent->stats[recent->next++ % MAX_RECENT_STATS] = stat;
}

/* Under allow_other, the kernel asks about the open's own node, to check its mode. */
bool recent_stats_take(struct recent_stats *recent, struct recent_stat open)
{
	bool has_asked = false;

	for (struct recent_stat *stat = recent->stats; stat < recent->stats + MAX_RECENT_STATS;
	     stat++) {
		if (stat->pid != open.pid || stat->inode != open.inode)
			continue;
		has_asked |= stat->node != open.node;
		stat->inode = 0;
	}
	return has_asked;
}

bool belief_is_too_small(const struct size_belief *belief, uint64_t size)
{
	return belief->has_placeholder && size > PLACEHOLDER_SIZE;
}

/*
 * A reader's buffer may end at the placeholder by chance. So the last byte is held back: only a
 * reader that relies on that size then asks for that one byte alone.
 */
bool belief_allows_read(struct size_belief *belief, uint64_t size, uint64_t offset, size_t *len)
{
	belief->reads_at_once |= *len >= LARGE_READ;
	if (!belief_is_too_small(belief, size) || offset >= PLACEHOLDER_SIZE ||
	    offset + *len < PLACEHOLDER_SIZE)
		return true;
	if (belief->has_asked_again) {
		/*
		 * A stream's reads end anywhere, and belief_allows_close() needs one to end here.
		 */
		if (size == UINT64_MAX)
			*len = PLACEHOLDER_SIZE - offset;
		return true;
	}
	if (belief->is_cached)
		return false;
	if (belief->reads_at_once || offset + *len > PLACEHOLDER_SIZE)
		return true;
	if (*len == 1)
		return !belief->is_being_tested;
	belief->is_being_tested = true;
	--*len;
	return true;
}

void belief_note_read(struct size_belief *belief, uint64_t end)
{
	if (!belief->is_cached || end > belief->reached)
		belief->reached = end;
}

/*
 * Python asks for the size of every file that it opens, so its reads do not show whether it relies
 * on that.
 */
bool belief_allows_close(const struct size_belief *belief, uint64_t size)
{
	uint64_t reached = belief->reached, slack = belief->is_cached ? MAX_READ_AHEAD : 0;

	return !belief_is_too_small(belief, size) || reached == size ||
	       reached < PLACEHOLDER_SIZE || reached > PLACEHOLDER_SIZE + slack;
}
