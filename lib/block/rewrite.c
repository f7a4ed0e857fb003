// SPDX-License-Identifier: LGPL-2.1-or-later
#include "block/rewrite.h"

/* The records are laid out twice: to measure them, and then into the arrays. */
struct writer {
	struct abi abi;
	uint32_t room; /* for a slice */
	struct block_entry *entries;
	struct block_slice *slices;
	uint8_t *data;

	uint32_t slice_count;
	uint32_t size;
	struct block_slice slice; /* the last */
	uint64_t time;		  /* of its last record */
};

static bool fits_slice(const struct writer *writer, uint32_t index, uint64_t time, uint32_t size)
{
	const struct block_slice *slice = &writer->slice;
	uint64_t delta = time - writer->time;

	return slice->entry_count && slice->first_entry + slice->entry_count == index &&
	       !(delta >> RECORD_STAMP_BITS) &&
	       slice->len + record_header_size(delta, size) + size <= writer->room;
}

static void put_record(struct writer *writer, uint32_t index, struct block_entry entry,
		       struct bytes payload)
{
	uint32_t header_size;

	if (!fits_slice(writer, index, entry.time, payload.len)) {
		writer->slice =
			(struct block_slice){ entry.time, writer->size, .first_entry = index };
		writer->slice_count++;
		writer->time = entry.time;
	}
	header_size = record_header_size(entry.time - writer->time, payload.len);
	writer->slice.len += header_size + payload.len;
	writer->slice.entry_count++;
	if (writer->data) {
		memcpy(record_put_header(writer->abi, writer->data + writer->size,
					 entry.time - writer->time, payload.len),
		       payload.data, payload.len);
		entry_set(&writer->entries[index], entry.time, writer->size + header_size,
			  payload.len, entry.task);
		writer->slices[writer->slice_count - 1] = writer->slice;
	}
	writer->size += header_size + payload.len;
	writer->time = entry.time;
}

static void put_records(struct writer *writer, const struct block *block,
			const struct new_records *records)
{
	const uint8_t *bytes = (const uint8_t *)records->bytes.data;
	size_t next = 0;

	for (uint32_t i = 0; i < block->entry_count; i++) {
		const struct block_entry *entry = &block->entries[i];
		struct bytes payload;

		if (entry_is_gap(entry))
			continue;
		payload = (struct bytes){ block->data + entry->offset, entry->size };
		if (next < records->list.count && records->list.items[next].entry == i) {
			payload = (struct bytes){ bytes, records->list.items[next++].size };
			bytes += payload.len;
		}
		put_record(writer, i, *entry, payload);
	}
}

bool block_has_room_for(const struct block *block, size_t size)
{
	const struct block_slice *last = &block->slices[block->slice_count - 1];
	size_t headers_size = (size_t)block->entry_count * RECORD_MAX_HEADER_SIZE;

	return last->offset + last->len + headers_size + size <= BLOCK_MAX_SIZE;
}

/* Takes @size bytes at *@end, and fills them from @from unless that is NULL. */
static void *place(uint8_t **end, const void *from, size_t size)
{
	void *start = *end;

	if (from)
		memcpy(start, from, size);
	*end += ROUND_UP(size, sizeof(uint64_t));
	return start;
}

struct block *block_rewrite(const struct block *block, const struct new_records *records,
			    const struct subbuf_layout *layout)
{
	/* A sub-buffer may also have to hold the count of a loss. */
	struct writer measured = { block->abi, .room = subbuf_room(layout) - block->abi.long_size };
	struct writer writer = measured;
	size_t entries_size = block->entry_count * sizeof(*block->entries);
	size_t gaps_size = block->gap_count * sizeof(*block->gaps);
	size_t tasks_size = block->task_count * sizeof(*block->tasks), slices_size, size;
	struct block *copy;
	uint8_t *end;

	put_records(&measured, block, records);
	slices_size = measured.slice_count * sizeof(*block->slices);
	size = sizeof(*copy) + entries_size + ROUND_UP(gaps_size, sizeof(uint64_t)) + slices_size +
	       tasks_size + ROUND_UP(block->task_count, sizeof(uint64_t)) + measured.size +
	       RECORD_SLACK;
	copy = pool_alloc(size);
	if (!copy)
		return NULL;
	*copy = (struct block){ .refs = 1, .footprint = pool_footprint(size), .own_size = size };
	/* What comes before the origin is of the memory, and other threads may be changing it. */
	memcpy(&copy->origin, &block->origin, sizeof(*copy) - offsetof(struct block, origin));
	end = (uint8_t *)(copy + 1);
	copy->entries = writer.entries = place(&end, block->entries, entries_size);
	copy->gaps = place(&end, block->gaps, gaps_size);
	copy->slices = writer.slices = place(&end, NULL, slices_size);
	copy->slice_count = measured.slice_count;
	copy->tasks = place(&end, block->tasks, tasks_size);
	if (block->is_stated)
		copy->is_stated = place(&end, block->is_stated, block->task_count);
	copy->data = writer.data = end;
	put_records(&writer, block, records);
	memset(end + writer.size, 0, RECORD_SLACK);
	return copy;
}
