/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The sub-buffers that are queued in a mapped ring, oldest first, as their headers show them. The
 * writer can reuse any of them at any time. It consumes nothing, and belongs to one copy.
 *
 * A first mapping numbers the sub-buffers from the oldest on. That is what orders those of the same
 * time, and shows where the writer goes next.
 */
#pragma once

#include "source/live/ring.h"

#define NO_READER UINT32_MAX

/* How many sub-buffers the writer may have started since the listing, for its end to be found. */
#define LISTING_MAX_NEWER 15

struct listing {
	struct ring *ring;
	struct ring_header *headers;
	size_t count;
	uint32_t spares;       /* sub-buffers that the writer has yet to fill */
	uint32_t blank_spares; /* those of them that show no sign of having been written */
	bool has_stray;	       /* some sub-buffer is neither consumed nor queued */
};

/*
 * Lists all but @reader, by the sample @stats. Those from @time_limit on are left out; if that is
 * 0, those newer than any that there are now. The caller frees @headers.
 */
int listing_make(struct listing *listing, struct ring *ring, const struct ring_stats *stats,
		 struct ring_header reader, uint64_t time_limit);

/* Whether all of sub-buffer @index is before @time. */
bool listing_is_before(const struct listing *listing, size_t index, uint64_t time);

/* The rest walk sub-buffers, which they copy to @page. */

/* The newest sub-buffer from which on there are @count events up to @time, or else 0. */
size_t listing_find_last(const struct listing *listing, uint64_t count, uint64_t time,
			 uint8_t *page);

/* The last sub-buffer listed, as it is now, and those that the writer has gone on to. */
struct listing_end {
	struct ring_header headers[1 + LISTING_MAX_NEWER];
	size_t count;
	uint64_t bytes;
};

void listing_find_end(const struct listing *listing, struct listing_end *ret);

/* The bytes of records from sub-buffer @first on, up to the last, which they do not include. */
uint64_t listing_count_bytes(const struct listing *listing, size_t first);

/* How many events there are from sub-buffer @first through @end. Negative if one was reused. */
int64_t listing_count_events(const struct listing *listing, size_t first,
			     const struct listing_end *end, uint8_t *page);
