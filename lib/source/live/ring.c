// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/live/ring.h"

#include <stdatomic.h>

/* If they never do, the ring is full, or being emptied, in every reading, and any will do. */
#define MAX_READINGS 6

int ring_sample(struct ring *ring, struct ring_stats *stats)
{
	for (int readings = 1;; readings++) {
		struct ring_stats last = *stats;
		int err = ring->ops->read_stats(ring, stats);
		uint32_t moved = (stats->overrun - last.overrun) | (stats->read - last.read);

		if (err || (stats->clears == last.clears && (!moved || readings >= MAX_READINGS)))
			return err;
	}
}

static struct ring_reader read_meta(const struct ring *ring)
{
	const volatile struct ring_meta *meta = ring->meta;

	return (struct ring_reader){ meta->reader_id % ring->subbuf_count,
				     meta->reader_read,
				     meta->reader_lost_events,
				     meta->entries,
				     meta->overrun,
				     meta->read };
}

/* Another program's GET_READER rewrites the page too, with no lock that we could take. */
struct ring_reader ring_reader(const struct ring *ring)
{
	struct ring_reader reader = read_meta(ring), before;

	do {
		before = reader;
		atomic_thread_fence(memory_order_acquire);
		reader = read_meta(ring);
	} while (memcmp(&reader, &before, sizeof(reader)) != 0);
	return reader;
}

/*
 * A sub-buffer that is reused first loses its length, and then gets a new time. So whoever reads
 * the time before a copy, and the length and then the time after it, cannot miss that.
 */
struct ring_header ring_header(struct ring *ring, uint32_t id)
{
	const uint8_t *subbuf = ring->ops->subbuf(ring, id);
	struct ring_header header = { .time = load_u64(ring->layout.abi, subbuf), .id = id };

	atomic_thread_fence(memory_order_acquire);
	header.len = subbuf_length(&ring->layout, subbuf);
	atomic_thread_fence(memory_order_acquire);
	return header;
}

bool ring_copy(struct ring *ring, struct ring_header header, uint8_t *page, struct subbuf *ret)
{
	const struct subbuf_layout *layout = &ring->layout;
	uint32_t len = ring_header(ring, header.id).len;
	const uint8_t *subbuf = ring->ops->subbuf(ring, header.id);

	memcpy(page, subbuf, MIN(layout->data_offset + len + sizeof(uint64_t), layout->size));
	atomic_thread_fence(memory_order_acquire);
	subbuf = ring->ops->subbuf(ring, header.id);
	if (len < header.len || subbuf_length(layout, subbuf) < len)
		return false;
	atomic_thread_fence(memory_order_acquire);
	if (load_u64(layout->abi, subbuf) != header.time || !subbuf_parse(layout, page, ret))
		return false;

	/* The writer may have added to it while the header was being copied. */
	if (ret->records.len != len)
		ret->lost = LOST_UNKNOWN;
	ret->records.len = MIN(ret->records.len, len);
	return true;
}
