// SPDX-License-Identifier: LGPL-2.1-or-later
#include "task/fields.h"

#include "base/parse.h"
#include "task/cgroups.h"

/* It follows the common fields: see stage/span/layout.c. */
#define SPAN_START_FIELD 4

static void read_comm(struct task_store *store, const struct task *task, uint64_t time,
		      struct task_value *ret)
{
	buf_add_str(&ret->text, task_display_name(task));
}

static void read_tgid(struct task_store *store, const struct task *task, uint64_t time,
		      struct task_value *ret)
{
	ret->number = task->tgid;
}

static void read_ppid(struct task_store *store, const struct task *task, uint64_t time,
		      struct task_value *ret)
{
	ret->number = task_store_number(store, TASK_PPID, task->pid, time, &ret->validity.times);
}

static void read_nspid(struct task_store *store, const struct task *task, uint64_t time,
		       struct task_value *ret)
{
	ret->number = task_store_number(store, TASK_NSPID, task->pid, time, &ret->validity.times);
}

/* A block may know a task's name and tgid where the store does not, as an old recording's does. */
static void read_process(struct task_store *store, const struct task *task, uint64_t time,
			 struct task_value *ret)
{
	struct task leader;

	if (!task->pid || (task->pid == task->tgid && *task->name)) {
		read_comm(store, task, time, ret);
		return;
	}
	leader = task_store_find_leader(store, task->pid, time, &ret->validity.times);
	if (!leader.tgid && task->tgid)
		leader = task_store_find(store, task->tgid, time, &ret->validity.times);
	buf_add_str(&ret->text, leader.name);
}

static void read_cmdline(struct task_store *store, const struct task *task, uint64_t time,
			 struct task_value *ret)
{
	if (!task_store_text(store, TASK_CMDLINE, task->pid, time, &ret->validity.times,
			     &ret->text))
		task_store_text(store, TASK_PROGRAM, task->pid, time, &ret->validity.times,
				&ret->text);
}

static void read_cgroup(struct task_store *store, const struct task *task, uint64_t time,
			struct task_value *ret)
{
	task_store_text(store, TASK_CGROUP, task->pid, time, &ret->validity.times, &ret->text);
}

static void read_container(struct task_store *store, const struct task *task, uint64_t time,
			   struct task_value *ret)
{
	auto_buf struct buf text = { 0 };

	if (task_store_text(store, TASK_CONTAINER, task->pid, time, &ret->validity.times, &text) &&
	    buf_string(&text)) {
		struct container container = container_decode(text.data, text.len);

		container_print(&container, &ret->text);
	}
	ret->text.failed |= text.failed;
}

static const struct task_field rows[] = {
	{ "comm", "string, as comm", read_comm, .kind = TASK_FIELD_TEXT, .is_in_block = true },
	{ "tgid", "pid_t, as tgid", read_tgid, .kind = TASK_FIELD_PID, .is_in_block = true },
	{ "ppid", "pid_t, the parent's", read_ppid, .kind = TASK_FIELD_PID },
	{ "nspid", "int, the pid in its own namespace", read_nspid, .kind = TASK_FIELD_NUMBER },
	{ "process", "string, the main thread's name", read_process, .kind = TASK_FIELD_TEXT },
	{ "cmdline", "string, the arguments or else the program", read_cmdline,
	  .kind = TASK_FIELD_TEXT, .is_private = true },
	{ "cgroup", "string, its path in cgroup v2", read_cgroup, .kind = TASK_FIELD_TEXT,
	  .needs_cgroups = true },
	{ "container", "string, its name or else short id", read_container, .kind = TASK_FIELD_TEXT,
	  .needs_cgroups = true },
};

const struct task_field_table task_fields = { rows, ARRAY_SIZE(rows) };

const struct task_field *task_field_named(const char *name)
{
	name = skip_prefix(name, TASK_FIELD_PREFIX) ?: name;
	array_for_each(field, &task_fields)
		if (!strcmp(field->name, name))
			return field;
	return NULL;
}

static bool is_shadowed(const char *name, const struct type_list *types)
{
	array_for_each(type, types)
		if (event_type_field(*type, name))
			return true;
	return false;
}

field_set fields_unshadowed(const struct type_list *types)
{
	field_set set = 0;

	array_for_each(field, &task_fields)
		if (!is_shadowed(field->name, types))
			set |= task_field_bit(field);
	array_for_each(field, &frame_fields)
		if (!is_shadowed(field->name, types))
			set |= frame_field_bit(field);
	return set;
}

static bool is_span(const struct event_type *type)
{
	return type && !strcmp(type->system, SPAN_SYSTEM) && type->field_count > SPAN_START_FIELD;
}

/* A span's start, and any other event's own time. */
static uint64_t start_of(struct item event)
{
	struct record record = item_record(event);
	uint64_t start = event.entry->time;

	if (is_span(record.type))
		record_integer(&record, &record.type->fields[SPAN_START_FIELD], &start);
	return MIN(start, event.entry->time);
}

/* A store's times are those of one clock epoch. */
static struct task_store *store_for(struct task_store *store, struct item event)
{
	return task_store_clock_epoch(store) == event.block->origin.clock_epoch ? store : NULL;
}

bool validity_has_time(const struct validity *validity, struct item event)
{
	return time_range_has(validity->times, event.entry->time) &&
	       validity->clock_epoch == event.block->origin.clock_epoch &&
	       (!validity->times.since || validity->times.since <= start_of(event));
}

bool validity_covers(const struct validity *validity, struct item event)
{
	return !memcmp(&validity->task, item_task(event), sizeof(struct task)) &&
	       validity_has_time(validity, event);
}

/* A span can outlast its task, as a block request does. Its pid is then free, or another task's. */
static bool has_outlived_task(struct task_store *store, struct item event)
{
	uint64_t start = start_of(event);
	struct task_life life;

	if (start == event.entry->time)
		return false;
	life = task_store_life(store, item_task(event)->pid, event.entry->time, NULL);
	return life.free_since > start || (life.born_at > start && !life.former_pid);
}

static void read_at(const struct task_field *field, struct task_store *store, struct item event,
		    uint64_t time, struct task_value *ret)
{
	ret->number = 0;
	buf_clear(&ret->text);
	ret->validity =
		(struct validity){ *item_task(event), event.block->origin.clock_epoch, ALL_TIMES };
	field->read(store, item_task(event), time, ret);
}

void task_field_read(const struct task_field *field, struct task_store *store, struct item event,
		     struct task_value *ret)
{
	store = field->is_in_block ? NULL : store_for(store, event);
	read_at(field, store, event, event.entry->time, ret);
	if (!validity_covers(&ret->validity, event) && has_outlived_task(store, event))
		read_at(field, store, event, start_of(event), ret);
	if (ret->text.failed)
		ret->validity.times = (struct time_range){ 0 };
}

/* The waker of a wait for a CPU acts as that begins. Any other span is asked about as it ends. */
static uint64_t time_of_fields(struct item event)
{
	const struct event_type *type = item_record(event).type;

	return is_span(type) && !strcmp(type->name, "runqueue") ? start_of(event) :
								  event.entry->time;
}

/* A pid that is free stands for its last task: a child wakes its parent, and then ends. */
static void find_name(struct task_store *store, int32_t pid, uint64_t time, struct validity *ret)
{
	struct task_life life;

	ret->times = ALL_TIMES;
	ret->task = task_store_find(store, pid, time, &ret->times);
	if (*ret->task.name)
		return;
	life = task_store_life(store, pid, time, &ret->times);
	if (life.free_since)
		ret->task = task_store_find(store, pid, life.free_since - 1, NULL);
}

const char *task_name_of(struct task_store *store, struct item event, int32_t pid,
			 struct name_cache *cache)
{
	struct validity *cached = &cache->names[(uint32_t)pid % NAME_CACHE_SIZE];
	uint32_t clock_epoch = event.block->origin.clock_epoch;
	struct record record = item_record(event);
	uint64_t time = time_of_fields(event);
	char name[TASK_NAME_SIZE];

	if (!pid)
		return task_display_name(&(struct task){ 0 });
	if (record_names_task(&record, pid, name)) {
		*cached = (struct validity){ 0 };
		return memcpy(cached->task.name, name, sizeof(name));
	}
	if (pid == item_task(event)->pid && *item_task(event)->name)
		return item_task(event)->name;
	if (cached->task.pid != pid || cached->clock_epoch != clock_epoch ||
	    !time_range_has(cached->times, time)) {
		cached->clock_epoch = clock_epoch;
		find_name(store_for(store, event), pid, time, cached);
	}
	return *cached->task.name ? cached->task.name : NULL;
}
