// SPDX-License-Identifier: LGPL-2.1-or-later
#include "block/image.h"

/* What follows the struct block that an image starts with. */
struct parts {
	struct block_entry *entries;
	uint64_t *seqs;
	struct block_gap *gaps;
	struct task *tasks;
	uint8_t *data;
};

static struct parts parts_of(struct block *image)
{
	struct parts parts = { .entries = (void *)(image + 1) };

	parts.seqs = (void *)(parts.entries + image->entry_count);
	parts.gaps = (void *)(parts.seqs + image->entry_count);
	parts.tasks = (void *)(parts.gaps + image->gap_count);
	parts.data = (void *)(parts.tasks + image->task_count);
	return parts;
}

/* Fills in the counts and the size of @header, and returns the first task that is in use. */
static uint32_t measure(const struct block *block, const struct selection *selection,
			struct block *header)
{
	uint32_t first_task = UINT32_MAX, end_task = 0;
	size_t size = sizeof(*header) + RECORD_SLACK;

	array_for_each(index, selection) {
		const struct block_entry *entry = &block->entries[*index];

		size += sizeof(*entry) + sizeof(uint64_t) + entry->size;
		if (entry_is_gap(entry)) {
			header->gap_count++;
			continue;
		}
		first_task = MIN(first_task, (uint32_t)entry->task);
		end_task = MAX(end_task, entry->task + 1U);
	}
	header->entry_count = selection->count;
	header->task_count = end_task ? end_task - first_task : 0;
	size += header->gap_count * sizeof(struct block_gap) +
		header->task_count * sizeof(struct task);
	header->own_size = ROUND_UP(size, sizeof(uint64_t));
	return first_task;
}

void image_add(struct buf *out, const struct block *block, const struct selection *selection)
{
	struct block header = { .origin = block->origin,
				.abi = block->abi,
				.catalog = block->catalog,
				.generation = block->generation,
				.is_numbered = block->is_numbered,
				.is_plain = block->is_plain };
	uint32_t first_task = measure(block, selection, &header), gap_count = 0, offset = 0;
	char *image = buf_reserve(out, header.own_size);
	struct parts parts;

	if (!image)
		return;
	parts = parts_of(memcpy(image, &header, sizeof(header)));
	if (header.task_count)
		memcpy(parts.tasks, block->tasks + first_task,
		       header.task_count * sizeof(struct task));
	for (uint32_t i = 0; i < header.entry_count; i++) {
		const struct block_entry *entry = &block->entries[selection->items[i]];

		parts.seqs[i] = block_seq(block, entry);
		if (entry_is_gap(entry)) {
			entry_set(&parts.entries[i], entry->time, gap_count, 0, 0);
			parts.gaps[gap_count++] =
				(struct block_gap){ block->gaps[entry->offset].gap, .entry = i };
			continue;
		}
		entry_set(&parts.entries[i], entry->time, offset, entry->size,
			  entry->task - first_task);
		memcpy(parts.data + offset, block->data + entry->offset, entry->size);
		offset += entry->size;
	}
	memset(parts.data + offset, 0, image + header.own_size - (char *)(parts.data + offset));
	out->len += header.own_size;
}

size_t image_size(const void *image)
{
	return ((const struct block *)image)->own_size;
}

struct block *image_to_block(void *image)
{
	struct block *block = image;
	struct parts parts = parts_of(block);

	atomic_init(&block->refs, 1);
	block->footprint = pool_footprint(block->own_size);
	block->entries = parts.entries;
	block->seqs = parts.seqs;
	block->gaps = parts.gaps;
	block->tasks = parts.tasks;
	block->data = parts.data;
	return block;
}
