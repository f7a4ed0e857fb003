// SPDX-License-Identifier: LGPL-2.1-or-later
#include "block/packer.h"

#include "block/notes.h"

/* A sub-buffer that is being filled. */
struct page {
	const struct packing *packing;
	uint8_t *records;
	struct subbuf subbuf;
	struct notes notes;
	uint64_t time; /* of its last event */
};

static const struct item *take_gaps(struct page *page, const struct item *at,
				    const struct item *end)
{
	size_t most = subbuf_room(page->packing->layout) / 2 / notes_size(1, 0);
	struct subbuf *subbuf = &page->subbuf;

	page->notes.gaps = at;
	for (; at < end && entry_is_gap(at->entry) && page->notes.gap_count < most; at++) {
		if (__builtin_add_overflow(subbuf->lost, item_gap(*at)->lost, &subbuf->lost))
			subbuf->lost = LOST_UNKNOWN;
		subbuf->follows_loss = true;
		subbuf->records.time = at->entry->time;
		page->notes.gap_count++;
	}
	return at;
}

static const struct block_slice *slice_starting_at(struct item item)
{
	const struct block_slice *low = item.block->slices, *high = low + item.block->slice_count;
	uint32_t index = item.entry - item.block->entries;

	while (low < high) {
		const struct block_slice *middle = low + (high - low) / 2;

		if (middle->first_entry == index)
			return middle;
		if (middle->first_entry < index)
			low = middle + 1;
		else
			high = middle;
	}
	return NULL;
}

/* The slice that starts at @at, if all of it is wanted and it may stay as it is. */
static const struct block_slice *whole_slice_at(const struct page *page, const struct item *at,
						const struct item *end)
{
	const struct block_slice *slice =
		at < end && !page->packing->is_for_file ? slice_starting_at(*at) : NULL;

	if (!slice || (size_t)(end - at) < slice->entry_count ||
	    at[slice->entry_count - 1].entry != at->entry + slice->entry_count - 1)
		return NULL;
	return slice;
}

/* Copies @slice whole. False if that would leave no room for the count of a loss. */
static bool copy_slice(struct page *page, const struct block *block,
		       const struct block_slice *slice)
{
	const struct subbuf_layout *layout = page->packing->layout;

	if (slice->len + (page->subbuf.follows_loss ? layout->abi.long_size : 0) >
	    subbuf_room(layout))
		return false;
	memcpy(page->records, block->data + slice->offset, slice->len);
	page->subbuf.records.time = slice->time;
	page->subbuf.records.len = slice->len;
	return true;
}

static void put_event(struct page *page, struct item item, uint64_t delta)
{
	const struct packing *packing = page->packing;
	struct record record = item_record(item);
	uint8_t *to = page->records + page->subbuf.records.len;
	struct abi abi = packing->layout->abi;

	to = record_put_header(abi, to, delta, record.size);
	memcpy(to, record.data, record.size);
	if (record.type && record.type->index < packing->id_count &&
	    packing->ids[record.type->index])
		store_u16(abi, to, packing->ids[record.type->index]);
	page->subbuf.records.len = to + record.size - page->records;
	page->time = item.entry->time;
}

/* How many tasks the notes have with @task; 0 if they cannot take it. */
static size_t count_with_task(const struct notes *notes, const struct task *task)
{
	for (size_t i = notes->task_count; i--;)
		if (notes->tasks[i]->pid == task->pid)
			return strcmp(notes->tasks[i]->name, task->name) ? 0 : notes->task_count;
	return notes->task_count < NOTES_MAX_TASKS ? notes->task_count + 1 : 0;
}

static bool add_event(struct page *page, struct item item)
{
	const struct subbuf_layout *layout = page->packing->layout;
	bool is_first = !page->subbuf.records.len;
	uint64_t delta = is_first ? 0 : item.entry->time - page->time;
	uint32_t size = item.entry->size;
	size_t need = record_header_size(delta, size) + size;
	size_t extra = page->subbuf.follows_loss ? layout->abi.long_size : 0, tasks = 0;

	if (page->packing->is_for_file) {
		tasks = count_with_task(&page->notes, item_task(item));
		if (!tasks)
			return false;
		extra += notes_size(page->notes.gap_count, tasks);
	}
	/* An event that needs a whole sub-buffer goes without notes. */
	if (is_first && !page->subbuf.follows_loss)
		extra = 0;
	if (delta >> RECORD_STAMP_BITS ||
	    page->subbuf.records.len + need + extra > subbuf_room(layout))
		return false;

	if (tasks > page->notes.task_count)
		page->notes.tasks[page->notes.task_count++] = item_task(item);
	if (is_first)
		page->subbuf.records.time = item.entry->time;
	put_event(page, item, delta);
	return true;
}

static const struct item *fill(struct page *page, const struct item *first, const struct item *end)
{
	const struct item *at = take_gaps(page, first, end);
	const struct block_slice *slice = whole_slice_at(page, at, end);

	if (slice && copy_slice(page, at->block, slice))
		return at + slice->entry_count;
	while (at < end && !entry_is_gap(at->entry) && add_event(page, *at))
		if (whole_slice_at(page, ++at, end))
			break;
	if (at > first)
		return at;

	/*
	 * The event fits no sub-buffer, since it was written when they were larger. It becomes a
	 * loss of one.
	 */
	page->subbuf = (struct subbuf){ { .time = at->entry->time }, true, 1 };
	return at + 1;
}

void pack_subbufs(const struct packing *packing, const struct batch *batch, struct buf *out)
{
	const struct subbuf_layout *layout = packing->layout;

	for (size_t done = 0; done < batch->count;) {
		uint8_t *bytes = (uint8_t *)buf_reserve(out, layout->size);
		struct page page;
		uint32_t used;

		if (!bytes)
			return;
		page.packing = packing;
		page.records = bytes + layout->data_offset;
		page.subbuf = (struct subbuf){ 0 };
		page.notes.gap_count = page.notes.task_count = 0;
		done = fill(&page, batch->items + done, batch->items + batch->count) - batch->items;

		used = subbuf_seal(layout, &page.subbuf, bytes);
		if (packing->is_for_file && page.notes.gap_count + page.notes.task_count &&
		    used + notes_size(page.notes.gap_count, page.notes.task_count) <= layout->size)
			notes_write(layout, &page.notes, bytes);
		out->len += layout->size;
		if (packing->positions &&
		    !array_add(packing->positions, position_of(batch->items[done - 1])))
			out->failed = true;
	}
}
