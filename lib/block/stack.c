// SPDX-License-Identifier: LGPL-2.1-or-later
#include "block/stack.h"

/* Leaves @next where the search ended, which is past a block's end if nothing more is known. */
static inline __attribute__((always_inline)) struct stacks
search(const struct batch *batch, struct item event, struct item *next)
{
	struct record record = item_record(event);
	unsigned int context = record_context(&record);
	struct stacks stacks = { 0 };

	*next = event;
	if (record.type && record.type->stack)
		return stacks;
	for (int left = STACK_MAX_DISTANCE;
	     left && !stacks.user.block && next_in_stream(batch, next); left--) {
		record = item_record(*next);
		if (unlikely(record_context(&record) > context))
			continue;
		if (likely(!record.type || !record.type->stack) ||
		    record_context(&record) < context ||
		    item_task(*next)->pid != item_task(event)->pid)
			break;
		if (record.type->stack == STACK_USER)
			stacks.user = *next;
		else if (stacks.kernel.block)
			break;
		else
			stacks.kernel = *next;
	}
	return stacks;
}

struct stacks stacks_of(const struct batch *batch, struct item event)
{
	struct item next;

	return search(batch, event, &next);
}

unsigned int stacks_to_come(const struct batch *batch, struct item event)
{
	struct item next;
	struct stacks stacks = search(batch, event, &next);

	if (next.entry < next.block->entries + next.block->entry_count)
		return 0;
	return stacks.kernel.block ? STACK_USER : STACK_ANY;
}

bool ends_all_stacks(struct item item)
{
	struct record record;

	if (entry_is_gap(item.entry))
		return true;
	record = item_record(item);
	return !record_context(&record) && !(record.type && record.type->stack);
}

void late_stacks_expect(struct late_stacks *late, struct item event, unsigned int kinds)
{
	struct record record = item_record(event);

	late->kinds[record_context(&record)] = kinds;
}

bool late_stacks_expects_any(const struct late_stacks *late)
{
	return memcmp(late, &(struct late_stacks){ 0 }, sizeof(*late)) != 0;
}

unsigned int late_stacks_count(struct late_stacks *late, const struct block *block)
{
	unsigned int count = 0;

	for (uint32_t i = 0; i < block->entry_count && late_stacks_expects_any(late); i++) {
		struct record record;
		unsigned int context, kind;

		if (entry_is_gap(&block->entries[i])) {
			*late = (struct late_stacks){ 0 };
			break;
		}
		record = block_record(block, &block->entries[i]);
		context = record_context(&record);
		kind = record.type ? record.type->stack : 0;
		count += !!(late->kinds[context] & kind);
		late->kinds[context] &= kind == STACK_KERNEL ? STACK_USER : 0;
		/* Whatever had interrupted this record's context is over. */
		while (++context < CONTEXT_COUNT)
			late->kinds[context] = 0;
	}
	return count;
}

struct block *block_of_event(const struct batch *batch, struct item event)
{
	struct stacks stacks = stacks_of(batch, event);
	const struct item parts[] = { event, stacks.kernel, stacks.user };
	size_t size = sizeof(struct block) + ARRAY_SIZE(parts) * sizeof(struct block_entry) +
		      sizeof(struct task) + RECORD_SLACK;
	uint32_t count = 0, offset = 0;
	struct block_entry *entries;
	struct block *block;
	struct task *task;
	uint8_t *data;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		size += parts[i].block ? parts[i].entry->size : 0;
	block = pool_alloc(size);
	if (!block)
		return NULL;
	entries = (void *)(block + 1);
	task = (void *)(entries + ARRAY_SIZE(parts));
	data = (void *)(task + 1);
	*task = *item_task(event);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		const struct block_entry *entry = parts[i].entry;

		if (!parts[i].block)
			continue;
		entry_set(&entries[count++], entry->time, offset, entry->size, 0);
		memcpy(data + offset, parts[i].block->data + entry->offset, entry->size);
		offset += entry->size;
	}
	memset(data + offset, 0, RECORD_SLACK);
	*block = (struct block){ .refs = 1,
				 .footprint = pool_footprint(size),
				 .own_size = size,
				 .origin = event.block->origin,
				 .abi = event.block->abi,
				 .catalog = event.block->catalog,
				 .generation = event.block->generation,
				 .base_seq = block_seq(event.block, event.entry) - 1,
				 .is_numbered = event.block->is_numbered,
				 .entry_count = count,
				 .task_count = 1,
				 .entries = entries,
				 .tasks = task,
				 .data = data };
	return block;
}
