// SPDX-License-Identifier: LGPL-2.1-or-later
#include "block/builder.h"

#include <sys/mman.h>

#define MAX_DATA_SIZE (16 * MIB - 1)
#define MAX_TASKS UINT16_MAX
#define ID_CACHE_SIZE 256
#define TASK_HASH_SIZE 64

struct naming {
	uint32_t from_entry;
	struct task task;
};

/* Chains the tasks whose pids hash alike, newest first. */
struct task_link {
	uint16_t older; /* its index plus one */
	bool is_named;	/* by builder_name_task() */
	struct task task;
};

struct builder {
	struct catalog *catalog;
	struct abi abi;
	struct block_origin origin;

	struct buf data;
	struct buf entries;
	struct buf gaps;
	struct buf slices;
	struct buf namings;
	uint64_t gap_seq_count; /* the sequence numbers that its gaps use */

	struct buf links;
	uint16_t newest_link[TASK_HASH_SIZE];
};

struct builder *builder_create(struct catalog *catalog)
{
	struct builder *builder = calloc(1, sizeof(*builder));

	if (builder) {
		builder->catalog = catalog;
		builder->abi = catalog->abi;
	}
	return builder;
}

static void each_buf(struct builder *builder, void (*apply)(struct buf *))
{
	apply(&builder->data);
	apply(&builder->entries);
	apply(&builder->gaps);
	apply(&builder->slices);
	apply(&builder->namings);
	apply(&builder->links);
}

void builder_destroy(struct builder *builder)
{
	if (builder)
		each_buf(builder, buf_deinit);
	free(builder);
}

void builder_start(struct builder *builder, const struct block_origin *origin)
{
	builder->origin = *origin;
	builder->gap_seq_count = 0;
	each_buf(builder, buf_clear);
}

size_t builder_size(const struct builder *builder)
{
	return builder->data.len;
}

struct block_entry *builder_entries(struct builder *builder, uint32_t *count)
{
	*count = builder->entries.len / sizeof(struct block_entry);
	return (void *)builder->entries.data;
}

void builder_add_gap(struct builder *builder, struct gap gap, uint64_t time)
{
	size_t gap_count = builder->gaps.len / sizeof(struct block_gap);
	size_t entry_count = builder->entries.len / sizeof(struct block_entry);
	struct block_entry entry = { .time = time, .offset = gap_count };
	struct block_gap placed = { .gap = gap, .entry = entry_count };

	builder->gap_seq_count += gap_seq_count(gap);
	placed.seq_count = entry_count - gap_count + builder->gap_seq_count;
	buf_add(&builder->gaps, &placed, sizeof(placed));
	buf_add(&builder->entries, &entry, sizeof(entry));
}

void builder_add_damage(struct builder *builder, const char *what, uint64_t time)
{
	uint32_t count;
	const struct block_entry *entries = builder_entries(builder, &count);

	error_log_add(builder->catalog->log, "cpu%u: %s", builder->origin.cpu, what);
	builder_add_gap(builder, (struct gap){ .lost = LOST_UNKNOWN, .cause = LOSS_DAMAGED },
			count ? MAX(time, entries[count - 1].time) : time);
}

int builder_add_slice(struct builder *builder, struct slice slice)
{
	struct block_slice kept = { slice.time, builder->data.len, slice.len,
				    builder->entries.len / sizeof(struct block_entry), 0 };
	struct block_entry *entries = (void *)buf_reserve(&builder->entries, 2 * (size_t)slice.len);
	const struct abi abi = builder->abi;
	enum walk_result result = WALK_DAMAGED;
	struct slice rest = slice;
	struct bytes payload;

	if (!entries)
		return SLICE_DAMAGED;

	while (kept.offset + slice.len <= MAX_DATA_SIZE &&
	       (result = slice_next(abi, &rest, &payload)) == WALK_EVENT) {
		struct block_entry entry = {
			.time = rest.time,
			.offset = kept.offset + (payload.data - slice.data),
			.size = payload.len,
		};

		/* Assigning it would write the bit-fields one by one, and stall on each. */
		memcpy(&entries[kept.entry_count++], &entry, sizeof(entry));
	}
	if (kept.entry_count) {
		kept.len = slice.len - rest.len;
		builder->entries.len += kept.entry_count * sizeof(*entries);
		buf_add(&builder->data, slice.data, kept.len);
		buf_add(&builder->slices, &kept, sizeof(kept));
	}
	if (result != WALK_DAMAGED)
		return (int)kept.entry_count;
	builder_add_damage(builder, "a sub-buffer has a record of impossible length", rest.time);
	return SLICE_DAMAGED;
}

void builder_add_subbuf(struct builder *builder, const struct subbuf_layout *layout,
			const uint8_t *bytes)
{
	struct subbuf subbuf;

	if (!subbuf_parse(layout, bytes, &subbuf)) {
		builder_add_damage(builder, "a sub-buffer claims more data than it can hold", 0);
		return;
	}
	if (subbuf.follows_loss)
		builder_add_gap(builder, (struct gap){ .lost = subbuf.lost, .cause = LOSS_OVERRUN },
				slice_first_time(layout->abi, subbuf.records));
	builder_add_slice(builder, subbuf.records);
}

void builder_name_task(struct builder *builder, const struct task *task)
{
	struct naming naming = { builder->entries.len / sizeof(struct block_entry), *task };

	naming.task.name[TASK_NAME_SIZE - 1] = '\0';
	buf_add(&builder->namings, &naming, sizeof(naming));
}

/* The index of the newest task with @task's pid (and name, if @is_named), added if need be. */
static uint16_t find_task(struct builder *builder, const struct task *task, bool is_named)
{
	uint16_t *newest = &builder->newest_link[(uint32_t)task->pid % TASK_HASH_SIZE];
	const struct task_link *links = (void *)builder->links.data;
	size_t count = builder->links.len / sizeof(*links);
	uint16_t at = *newest;

	while (at && links[at - 1].task.pid != task->pid)
		at = links[at - 1].older;
	if (at &&
	    (!is_named || (links[at - 1].is_named && !strcmp(links[at - 1].task.name, task->name))))
		return at - 1;

	builder->links.failed |= count == MAX_TASKS;
	buf_add(&builder->links, &(struct task_link){ *newest, is_named, *task }, sizeof(*links));
	if (builder->links.failed)
		return 0;
	*newest = count + 1;
	return count;
}

static void assign_tasks(struct builder *builder, const struct builder_hooks *hooks, void *context)
{
	const struct naming *naming = (void *)builder->namings.data;
	size_t namings_left = builder->namings.len / sizeof(*naming);
	struct {
		uint32_t id_plus_one;
		uint32_t pid_offset;
	} met[ID_CACHE_SIZE] = { 0 };
	uint32_t count;
	struct block_entry *entries = builder_entries(builder, &count);
	int64_t last_pid = INT64_MIN;
	uint16_t last_task = 0;

	memset(builder->newest_link, 0, sizeof(builder->newest_link));
	for (uint32_t i = 0; i < count; i++) {
		const char *payload;
		const struct event_type *type;
		uint32_t id, pid_offset;
		int32_t pid = -1;

		for (; unlikely(namings_left) && naming->from_entry == i;
		     naming++, namings_left--) {
			find_task(builder, &naming->task, true);
			last_pid = INT64_MIN;
		}
		if (unlikely(entry_is_gap(&entries[i])))
			continue;

		payload = builder->data.data + entries[i].offset;
		id = load_u16(builder->abi, payload);
		if (unlikely(met[id % ID_CACHE_SIZE].id_plus_one != id + 1)) {
			if (hooks->meet_id)
				hooks->meet_id(context, id);
			type = catalog_find(builder->catalog, id, UINT32_MAX);
			met[id % ID_CACHE_SIZE].id_plus_one = id + 1;
			met[id % ID_CACHE_SIZE].pid_offset =
				type ? type->pid_offset : USUAL_PID_OFFSET;
		}
		pid_offset = met[id % ID_CACHE_SIZE].pid_offset;
		if (likely(pid_offset + sizeof(pid) <= entries[i].size))
			pid = (int32_t)load_u32(builder->abi, payload + pid_offset);
		if (pid != last_pid) {
			last_task = find_task(builder, &(struct task){ .pid = pid }, false);
			last_pid = pid;
		}
		entries[i].task = last_task;
	}
}

static void name_tasks(struct builder *builder, const struct block *block, struct task *tasks,
		       const struct builder_hooks *hooks, void *context)
{
	const struct task_link *links = (void *)builder->links.data;
	size_t nameless = 0;

	for (uint32_t i = 0; i < block->task_count; i++)
		tasks[i] = links[i].task;
	if (hooks->name_tasks)
		hooks->name_tasks(context, tasks, block->task_count);
	for (uint32_t i = 0; i < block->task_count; i++) {
		if (links[i].is_named)
			tasks[i] = links[i].task;
		else
			nameless += tasks[i].pid && !*tasks[i].name;
	}

	for (uint32_t i = 0; nameless && i < block->entry_count; i++) {
		const struct block_entry *entry = &block->entries[i];
		struct task *task = &tasks[entry->task];
		struct record record;

		if (entry_is_gap(entry) || !task->pid || *task->name || links[entry->task].is_named)
			continue;
		record = block_record(block, entry);
		if (!record_names_task(&record, task->pid, task->name))
			continue;
		nameless--;
		if (hooks->learn_task)
			hooks->learn_task(context, task);
	}
}

/* Kept blocks are fresh memory, and one call costs far less than a fault for each page. */
static void *allocate(size_t size)
{
	char *memory = malloc(size);
	size_t skip = -(uintptr_t)memory & (getpagesize() - 1);

	if (memory && size >= BLOCK_TARGET_SIZE && size > skip)
		madvise(memory + skip, size - skip, MADV_POPULATE_WRITE);
	return memory;
}

static const void *place(char **end, const struct buf *part)
{
	const void *start = *end;

	if (part->len)
		*end = mempcpy(*end, part->data, part->len);
	return start;
}

int builder_finish(struct builder *builder, const struct builder_hooks *hooks, void *context,
		   struct block **ret)
{
	size_t task_count, size;
	struct block *block;
	struct task *tasks;
	char *end;

	*ret = NULL;
	if (builder->data.failed || builder->entries.failed || builder->gaps.failed ||
	    builder->slices.failed || builder->namings.failed)
		return -ENOMEM;
	if (!builder->entries.len)
		return 0;
	buf_clear(&builder->links);
	assign_tasks(builder, hooks, context);

	task_count = builder->links.len / sizeof(struct task_link);
	size = sizeof(*block) + builder->entries.len + builder->gaps.len + builder->slices.len +
	       builder->data.len + task_count * sizeof(*tasks) + RECORD_SLACK;
	block = builder->links.failed ? NULL : allocate(size);
	if (!block)
		return -ENOMEM;
	*block = (struct block){
		.refs = 1,
		.footprint = size,
		.origin = builder->origin,
		.abi = builder->abi,
		.catalog = builder->catalog,
		.generation = catalog_generation(builder->catalog),
		.entry_count = builder->entries.len / sizeof(struct block_entry),
		.gap_count = builder->gaps.len / sizeof(struct block_gap),
		.slice_count = builder->slices.len / sizeof(struct block_slice),
		.task_count = task_count,
	};
	end = (char *)(block + 1);
	block->entries = place(&end, &builder->entries);
	block->gaps = place(&end, &builder->gaps);
	block->slices = place(&end, &builder->slices);
	block->tasks = tasks = (void *)end;
	end += task_count * sizeof(*tasks);
	block->data = place(&end, &builder->data);
	memset(end, 0, RECORD_SLACK);

	name_tasks(builder, block, tasks, hooks, context);
	*ret = block;
	return 0;
}
