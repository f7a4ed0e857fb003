// SPDX-License-Identifier: LGPL-2.1-or-later
#include "block/builder.h"

#include "base/array.h"

#define MAX_TASKS UINT16_MAX
#define ID_CACHE_SIZE 256
#define TASK_HASH_SIZE 64
#define WALK_PREFETCH_DISTANCE 512
#define NO_PID INT64_MIN

/*
 * Chains the tasks whose pids hash alike, newest first. Every event looks its task up, so this is
 * an array of indexes and no struct hash_map.
 */
struct task_link {
	uint16_t older; /* the index of the next task, plus one */
	bool is_named;	/* by builder_name_task() */
	struct task task;
};

/*
 * An event id of this block, and where its records have their pid, as far as the catalog knew then.
 */
struct met_id {
	uint32_t id_plus_one;
	uint32_t pid_offset;
};

struct builder {
	struct catalog *catalog;
	struct abi abi;
	struct block_origin origin;
	bool has_failed;

	/* The records are in the caller's pages, if it has given any, or else copied here. */
	struct pages *pages;
	struct buf copies;
	size_t size;

	ARRAY(struct block_entry) entries;
	ARRAY(struct block_gap) gaps;
	ARRAY(struct block_slice) slices;
	uint64_t gap_seq_count; /* the sequence numbers that its gaps use */

	ARRAY(struct task_link) links;
	uint16_t newest_link[TASK_HASH_SIZE];
	ARRAY(struct met_id) ids; /* one that has left the cache may be here twice */
	struct met_id id_cache[ID_CACHE_SIZE];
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

void builder_destroy(struct builder *builder)
{
	if (!builder)
		return;
	buf_deinit(&builder->copies);
	array_deinit(&builder->entries);
	array_deinit(&builder->gaps);
	array_deinit(&builder->slices);
	array_deinit(&builder->links);
	array_deinit(&builder->ids);
	free(builder);
}

void builder_start(struct builder *builder, const struct block_origin *origin)
{
	builder->origin = *origin;
	builder->has_failed = false;
	builder->pages = NULL;
	buf_clear(&builder->copies);
	builder->size = builder->gap_seq_count = 0;
	builder->entries.count = builder->gaps.count = builder->slices.count = 0;
	builder->links.count = builder->ids.count = 0;
	memset(builder->newest_link, 0, sizeof(builder->newest_link));
	memset(builder->id_cache, 0, sizeof(builder->id_cache));
}

void builder_use_pages(struct builder *builder, struct pages *pages)
{
	builder->pages = pages;
}

static const uint8_t *records_of(const struct builder *builder)
{
	return builder->pages ? builder->pages->bytes : (uint8_t *)builder->copies.data;
}

size_t builder_size(const struct builder *builder)
{
	return builder->size;
}

struct block_entry *builder_entries(struct builder *builder, uint32_t *count)
{
	*count = builder->entries.count;
	return builder->entries.items;
}

void builder_add_gap(struct builder *builder, struct gap gap, uint64_t time)
{
	struct block_entry entry = { .time = time, .offset = builder->gaps.count };
	struct block_gap placed = { .gap = gap, .entry = builder->entries.count };

	builder->gap_seq_count += gap_seq_count(gap);
	placed.seq_count = builder->entries.count - builder->gaps.count + builder->gap_seq_count;
	if (!array_add(&builder->gaps, placed) || !array_add(&builder->entries, entry))
		builder->has_failed = true;
}

void builder_add_damage(struct builder *builder, const char *what, uint64_t time)
{
	error_log_add(builder->catalog->log, "cpu%u: %s", builder->origin.cpu, what);
	if (builder->entries.count)
		time = MAX(time, array_last(&builder->entries)->time);
	builder_add_gap(builder, (struct gap){ .lost = LOST_UNKNOWN, .cause = LOSS_DAMAGED }, time);
}

/* Tasks. */

/* The index plus one of the newest task with @pid, or 0. */
static uint16_t find_link(const struct builder *builder, int32_t pid)
{
	uint16_t at = builder->newest_link[(uint32_t)pid % TASK_HASH_SIZE];

	while (at && builder->links.items[at - 1].task.pid != pid)
		at = builder->links.items[at - 1].older;
	return at;
}

static uint16_t add_task(struct builder *builder, const struct task *task, bool is_named)
{
	uint16_t *newest = &builder->newest_link[(uint32_t)task->pid % TASK_HASH_SIZE];

	if (builder->links.count == MAX_TASKS ||
	    !array_add(&builder->links, (struct task_link){ *newest, is_named, *task })) {
		builder->has_failed = true;
		return 0;
	}
	*newest = builder->links.count;
	return *newest - 1;
}

static inline uint16_t task_index(struct builder *builder, int32_t pid)
{
	uint16_t at = find_link(builder, pid);

	return at ? at - 1 : add_task(builder, &(struct task){ .pid = pid }, false);
}

static bool is_linked_as(const struct task_link *link, const struct task *task)
{
	return link->is_named && link->task.tgid == task->tgid &&
	       (!memcmp(link->task.name, task->name, TASK_NAME_SIZE) ||
		!strncmp(link->task.name, task->name, TASK_NAME_SIZE - 1));
}

void builder_name_task(struct builder *builder, const struct task *task)
{
	uint16_t at = find_link(builder, task->pid);
	struct task named;

	/* Each sub-buffer of an export names its tasks again. */
	if (at && is_linked_as(&builder->links.items[at - 1], task))
		return;
	named = *task;
	named.name[TASK_NAME_SIZE - 1] = '\0';
	add_task(builder, &named, true);
}

static uint32_t find_pid_offset(const struct builder *builder, uint16_t id)
{
	const struct event_type *type = catalog_find(builder->catalog, id, UINT32_MAX);

	return type ? type->pid_offset : USUAL_PID_OFFSET;
}

static void note_id(struct builder *builder, uint16_t id)
{
	struct met_id met = { id + 1, find_pid_offset(builder, id) };

	builder->id_cache[id % ID_CACHE_SIZE] = met;
	builder->has_failed |= !array_add(&builder->ids, met);
}

static inline int32_t read_pid(struct abi abi, struct bytes payload, uint32_t offset)
{
	if (unlikely(offset + sizeof(int32_t) > payload.len))
		return -1;
	return (int32_t)load_u32(abi, payload.data + offset);
}

/* Records. */

/*
 * The only walk over the records. It checks, counts and indexes @rest, which is to be at @offset in
 * the block, and finds each event's task. The caller has reserved the entries.
 */
static inline __attribute__((always_inline)) enum walk_result
walk(struct builder *builder, struct abi abi, struct slice *rest, size_t offset)
{
	struct block_entry *entry = builder->entries.items + builder->entries.count;
	const uint8_t *start = rest->data;
	struct slice slice = *rest;
	int64_t last_pid = NO_PID;
	enum walk_result result;
	struct bytes payload;
	uint16_t task = 0;

	while ((result = slice_next(abi, &slice, &payload)) == WALK_EVENT) {
		uint16_t id = load_u16(abi, payload.data);
		const struct met_id *met = &builder->id_cache[id % ID_CACHE_SIZE];
		int32_t pid;

		/* Only a record says where the next starts, so the CPU cannot read ahead itself. */
		__builtin_prefetch(payload.data + WALK_PREFETCH_DISTANCE);
		if (unlikely(met->id_plus_one != id + 1U))
			note_id(builder, id);
		/* With a constant offset, the pid's load need not wait for those of the id. */
		if (likely(met->pid_offset == USUAL_PID_OFFSET))
			pid = read_pid(abi, payload, USUAL_PID_OFFSET);
		else
			pid = read_pid(abi, payload, met->pid_offset);
		if (unlikely(pid != last_pid)) {
			task = task_index(builder, pid);
			last_pid = pid;
		}
		entry_set(entry++, slice.time, offset + (payload.data - start), payload.len, task);
	}
	builder->entries.count = entry - builder->entries.items;
	*rest = slice;
	return result;
}

/* Adds the events of @rest up to any damage, and leaves @rest at the damage. */
static enum walk_result add_events(struct builder *builder, struct slice *rest)
{
	const struct slice slice = *rest;
	size_t offset =
		builder->pages ? (size_t)(slice.data - builder->pages->bytes) : builder->copies.len;
	struct block_slice kept = { slice.time, offset, 0, builder->entries.count, 0 };
	enum walk_result result;

	if (offset + slice.len > BLOCK_MAX_SIZE)
		return WALK_DAMAGED;
	if (!array_reserve(&builder->entries, slice.len / RECORD_MIN_SIZE + 1) ||
	    !array_reserve(&builder->slices, 1)) {
		builder->has_failed = true;
		return WALK_DAMAGED;
	}
	/* Each byte order gets a loop of its own. */
	result = builder->abi.big_endian ?
			 walk(builder, (struct abi){ .big_endian = true }, rest, offset) :
			 walk(builder, (struct abi){ .big_endian = false }, rest, offset);
	kept.entry_count = builder->entries.count - kept.first_entry;
	if (!kept.entry_count)
		return result;
	kept.len = slice.len - rest->len;
	array_put(&builder->slices, kept);
	builder->size += kept.len;
	if (!builder->pages)
		buf_add(&builder->copies, slice.data, kept.len);
	return result;
}

int builder_try_slice(struct builder *builder, struct slice slice)
{
	size_t entries = builder->entries.count, slices = builder->slices.count;
	size_t size = builder->size, copied = builder->copies.len;

	if (add_events(builder, &slice) != WALK_DAMAGED)
		return (int)(builder->entries.count - entries);
	builder->entries.count = entries;
	builder->slices.count = slices;
	builder->size = size;
	builder->copies.len = copied;
	return SLICE_DAMAGED;
}

int builder_add_slice(struct builder *builder, struct slice slice)
{
	size_t before = builder->entries.count;

	if (add_events(builder, &slice) != WALK_DAMAGED)
		return (int)(builder->entries.count - before);
	if (!builder->has_failed)
		builder_add_damage(builder, "a sub-buffer has a record of impossible length",
				   slice.time);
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

/* Finishing. */

/*
 * Has the source load the format of each id. Returns false if a format puts the pid elsewhere than
 * the walk took it from.
 */
static bool meet_ids(struct builder *builder, const struct builder_hooks *hooks, void *context)
{
	bool was_right = true;

	array_for_each(met, &builder->ids) {
		if (hooks->meet_id)
			hooks->meet_id(context, met->id_plus_one - 1);
		was_right &= met->pid_offset == find_pid_offset(builder, met->id_plus_one - 1);
	}
	return was_right;
}

static void reassign_tasks(struct builder *builder)
{
	array_for_each(entry, &builder->entries) {
		struct bytes payload;
		uint32_t offset;

		if (entry_is_gap(entry))
			continue;
		payload = (struct bytes){ records_of(builder) + entry->offset, entry->size };
		offset = find_pid_offset(builder, load_u16(builder->abi, payload.data));
		entry->task = task_index(builder, read_pid(builder->abi, payload, offset));
	}
}

static void copy_tasks(const struct builder *builder, struct block *block, struct task *tasks,
		       bool *is_stated)
{
	for (uint32_t i = 0; i < block->task_count; i++) {
		tasks[i] = builder->links.items[i].task;
		is_stated[i] = builder->links.items[i].is_named;
		if (is_stated[i])
			block->is_stated = is_stated;
	}
}

#define bytes_in(array) ((array)->count * sizeof(*(array)->items))

static void *place(uint8_t **end, const void *part, size_t size)
{
	void *start = *end;

	if (size)
		*end = mempcpy(*end, part, size);
	return start;
}

/* Copies the records to @data with nothing between them, and updates their entries' offsets. */
static void pack_records(const struct builder *builder, struct block_entry *entries,
			 struct block_slice *slices, uint8_t *data)
{
	uint32_t offset = 0;

	for (struct block_slice *slice = slices; slice < slices + builder->slices.count; slice++) {
		uint32_t shift = slice->offset - offset;

		memcpy(data + offset, records_of(builder) + slice->offset, slice->len);
		for (uint32_t i = 0; shift && i < slice->entry_count; i++)
			entries[slice->first_entry + i].offset -= shift;
		slice->offset = offset;
		offset += slice->len;
	}
	memset(data + offset, 0, RECORD_SLACK);
}

/* Pages that are mostly empty would use up keep= for nothing. */
static bool should_keep_pages(const struct builder *builder)
{
	return builder->pages && builder->size >= builder->pages->footprint / 8 * 7;
}

/* Copies the entries, and returns whether their times are in order, and not absurdly far apart. */
static bool copy_entries(const struct builder *builder, struct block_entry *to)
{
	const struct block_entry *from = builder->entries.items;
	uint64_t steps = 0, last = from->time;

	for (size_t i = 0, count = builder->entries.count; i < count; i++) {
		steps |= from[i].time - last;
		last = from[i].time;
	}
	memcpy(to, from, bytes_in(&builder->entries));
	return steps <= INT64_MAX;
}

int builder_finish(struct builder *builder, const struct builder_hooks *hooks, void *context,
		   struct block **ret)
{
	bool keeps_pages = should_keep_pages(builder);
	size_t flags_size;
	struct block_entry *entries;
	struct block_slice *slices;
	struct block *block;
	struct task *tasks;
	uint8_t *end;
	size_t size;

	*ret = NULL;
	if (builder->has_failed || builder->copies.failed)
		return -ENOMEM;
	if (!builder->entries.count)
		return 0;
	if (!meet_ids(builder, hooks, context))
		reassign_tasks(builder);

	flags_size = ROUND_UP(builder->links.count, sizeof(uint32_t));
	size = sizeof(*block) + bytes_in(&builder->entries) + bytes_in(&builder->gaps) +
	       bytes_in(&builder->slices) + builder->links.count * sizeof(*tasks) + flags_size +
	       (keeps_pages ? 0 : builder->size + RECORD_SLACK);
	block = builder->has_failed ? NULL : pool_alloc(size);
	if (!block)
		return -ENOMEM;
	*block = (struct block){
		.refs = 1,
		.footprint = pool_footprint(size),
		.own_size = size,
		.origin = builder->origin,
		.abi = builder->abi,
		.catalog = builder->catalog,
		.generation = catalog_generation(builder->catalog),
		.entry_count = builder->entries.count,
		.gap_count = builder->gaps.count,
		.slice_count = builder->slices.count,
		.task_count = builder->links.count,
	};
	end = (uint8_t *)(block + 1);
	block->entries = entries = (void *)end;
	block->is_plain = copy_entries(builder, entries) && !block->gap_count;
	end += bytes_in(&builder->entries);
	block->gaps = place(&end, builder->gaps.items, bytes_in(&builder->gaps));
	block->slices = slices = place(&end, builder->slices.items, bytes_in(&builder->slices));
	block->tasks = tasks = (void *)end;
	end += block->task_count * sizeof(*tasks);
	copy_tasks(builder, block, tasks, (bool *)end);
	end += flags_size;
	if (keeps_pages) {
		block->pages = pages_ref(builder->pages);
		block->footprint += block->pages->footprint;
		block->data = block->pages->bytes;
	} else {
		pack_records(builder, entries, slices, end);
		block->data = end;
	}
	*ret = block;
	return 0;
}
