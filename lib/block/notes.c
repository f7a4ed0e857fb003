// SPDX-License-Identifier: LGPL-2.1-or-later
#include "block/notes.h"

#include "block/batch.h"

#define MAGIC UINT32_C(0x4e766674)
#define GAP_SIZE 20	/* time, count, cause */
#define TASK_SIZE 20	/* pid, name */
#define TRAILER_SIZE 12 /* how many gaps, how many tasks, MAGIC */

size_t notes_size(size_t gap_count, size_t task_count)
{
	return gap_count * GAP_SIZE + task_count * TASK_SIZE + TRAILER_SIZE;
}

void notes_write(const struct subbuf_layout *layout, const struct notes *notes, uint8_t *page)
{
	uint8_t *to = page + layout->size - notes_size(notes->gap_count, notes->task_count);
	struct abi abi = layout->abi;

	for (size_t i = 0; i < notes->gap_count; i++, to += GAP_SIZE) {
		store_u64(abi, to, notes->gaps[i].entry->time);
		store_u64(abi, to + 8, item_gap(notes->gaps[i])->lost);
		store_u32(abi, to + 16, item_gap(notes->gaps[i])->cause);
	}
	for (size_t i = 0; i < notes->task_count; i++, to += TASK_SIZE) {
		store_u32(abi, to, notes->tasks[i]->pid);
		memcpy(to + 4, notes->tasks[i]->name, TASK_NAME_SIZE);
	}
	store_u32(abi, to, notes->gap_count);
	store_u32(abi, to + 4, notes->task_count);
	store_u32(abi, to + 8, MAGIC);
}

static enum loss_cause known_cause(uint32_t cause)
{
	return cause < LOSS_CAUSE_COUNT ? cause : LOSS_DAMAGED;
}

void builder_add_noted_subbuf(struct builder *builder, const struct subbuf_layout *layout,
			      const uint8_t *page)
{
	const uint8_t *at = page + layout->size - TRAILER_SIZE;
	struct abi abi = layout->abi;
	uint32_t gaps = load_u32(abi, at), tasks = load_u32(abi, at + 4);
	struct subbuf subbuf;

	if (!subbuf_parse(layout, page, &subbuf) || load_u32(abi, at + 8) != MAGIC ||
	    gaps > layout->size || tasks > NOTES_MAX_TASKS ||
	    subbuf.records.len + notes_size(gaps, tasks) > subbuf_room(layout)) {
		builder_add_subbuf(builder, layout, page);
		return;
	}
	at = page + layout->size - notes_size(gaps, tasks);
	for (; gaps--; at += GAP_SIZE)
		builder_add_gap(builder,
				(struct gap){ .lost = load_u64(abi, at + 8),
					      .cause = known_cause(load_u32(abi, at + 16)) },
				load_u64(abi, at));
	for (; tasks--; at += TASK_SIZE) {
		struct task task = { .pid = (int32_t)load_u32(abi, at) };

		memcpy(task.name, at + 4, TASK_NAME_SIZE);
		builder_name_task(builder, &task);
	}
	builder_add_slice(builder, subbuf.records);
}
