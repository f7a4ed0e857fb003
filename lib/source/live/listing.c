// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/live/listing.h"

static int compare_headers(const void *left, const void *right)
{
	const struct ring_header *a = left, *b = right;

	if (a->time != b->time)
		return a->time < b->time ? -1 : 1;
	return a->id < b->id ? -1 : 1;
}

static void sort(struct listing *listing)
{
	size_t i = 1;

	while (i < listing->count &&
	       compare_headers(&listing->headers[i - 1], &listing->headers[i]) < 0)
		i++;
	if (i < listing->count)
		qsort(listing->headers, listing->count, sizeof(*listing->headers), compare_headers);
}

/*
 * A time just after the newest sub-buffer. Every sub-buffer before it can be listed a moment later,
 * whatever the writer does.
 */
static uint64_t find_time_limit(struct ring *ring)
{
	uint64_t limit = 0;

	for (uint32_t id = 0; id < ring->subbuf_count; id++) {
		struct ring_header header = ring_header(ring, id);

		if (header.len)
			limit = MAX(limit, header.time + 1);
	}
	return limit;
}

/* Some kernels leave a consumed sub-buffer as it was. It comes after the newest, and is older. */
int listing_make(struct listing *listing, struct ring *ring, const struct ring_stats *stats,
		 struct ring_header reader, uint64_t time_limit)
{
	bool has_met_oldest = false, has_left_oldest = false;

	*listing = (struct listing){ .ring = ring };
	listing->headers = reallocarray(NULL, ring->subbuf_count, sizeof(*listing->headers));
	if (!listing->headers)
		return -ENOMEM;
	time_limit = time_limit ?: find_time_limit(ring);
	for (uint32_t id = 0; id < ring->subbuf_count; id++) {
		struct ring_header header = ring_header(ring, id);
		bool is_oldest = header.time <= stats->oldest_limit;

		if (id == reader.id)
			continue;
		if (!header.len || header.time < stats->oldest_time ||
		    (is_oldest && has_left_oldest)) {
			listing->spares += header.time <= reader.time;
			listing->blank_spares += !header.time;
			listing->has_stray |= header.len && header.time > reader.time;
			continue;
		}
		has_left_oldest |= has_met_oldest && !is_oldest;
		has_met_oldest |= is_oldest;
		if (header.time < time_limit)
			listing->headers[listing->count++] = header;
	}
	sort(listing);
	return 0;
}

/* A sub-buffer ends before the next starts. One of the same time may be a consumed one. */
bool listing_is_before(const struct listing *listing, size_t index, uint64_t time)
{
	const struct ring_header *header = &listing->headers[index];

	return index + 1 < listing->count && header[1].time < time && header[1].time > header->time;
}

/* Counts the events of @header's sub-buffer up to @time. SLICE_DAMAGED if it has been reused. */
static int count_events(struct ring *ring, struct ring_header header, uint64_t time, uint8_t *page)
{
	enum walk_result result;
	struct subbuf subbuf;
	struct bytes payload;
	int count = 0;

	if (!ring_copy(ring, header, page, &subbuf) || subbuf.records.len < header.len)
		return SLICE_DAMAGED;
	subbuf.records.len = header.len;
	while ((result = slice_next(ring->layout.abi, &subbuf.records, &payload)) == WALK_EVENT)
		count += subbuf.records.time <= time;
	return result == WALK_END ? count : SLICE_DAMAGED;
}

size_t listing_find_last(const struct listing *listing, uint64_t count, uint64_t time,
			 uint8_t *page)
{
	size_t index = listing->count;

	for (uint64_t found = 0; index && found < count;) {
		int events = count_events(listing->ring, listing->headers[--index], time, page);

		if (events == SLICE_DAMAGED)
			return 0;
		found += events;
	}
	return index;
}

void listing_find_end(const struct listing *listing, struct listing_end *ret)
{
	const struct ring_header *last = &listing->headers[listing->count - 1];
	struct ring_header header = ring_header(listing->ring, last->id);
	bool is_next = header.time == last->time;

	ret->count = ret->bytes = 0;
	while (is_next && ret->count < ARRAY_SIZE(ret->headers)) {
		uint64_t time = header.time;

		ret->headers[ret->count++] = header;
		ret->bytes += header.len;
		/* The writer goes round ids 1 and up: 0 was the reader sub-buffer's. */
		header = ring_header(listing->ring,
				     header.id % (listing->ring->subbuf_count - 1) + 1);
		is_next = header.len && header.time > time;
	}
}

uint64_t listing_count_bytes(const struct listing *listing, size_t first)
{
	uint64_t bytes = 0;

	for (size_t i = first; i + 1 < listing->count; i++)
		bytes += listing->headers[i].len;
	return bytes;
}

int64_t listing_count_events(const struct listing *listing, size_t first,
			     const struct listing_end *end, uint8_t *page)
{
	size_t listed = listing->count - 1;
	int64_t total = 0;

	for (size_t i = first; i < listed + end->count; i++) {
		int count = count_events(
			listing->ring, i < listed ? listing->headers[i] : end->headers[i - listed],
			UINT64_MAX, page);

		if (count == SLICE_DAMAGED)
			return count;
		total += count;
	}
	return total;
}
