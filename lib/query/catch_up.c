// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Each event simply overwrites what it tells of its task, which also settles the race with /proc.
 * No time is measured here: that is the span stage's job, from the states that this leaves.
 */
#include "query/catch_up.h"

#include "base/hash_map.h"
#include "base/parse.h"
#include "block/stack.h"
#include "decode/format/field_display.h"
#include "source/first_calls.h"
#include "source/kernel/architecture.h"

/* Past this many at once, a task has no first state. */
#define MAX_TASKS 131072

struct tracked_task {
	struct hash_link link;
	struct first_state state;
	uint64_t called_at;
	uint64_t frames[FIRST_STATE_MAX_FRAMES];
};

struct replay {
	struct source *source;
	struct task_store *store;
	const struct architecture *native, *compat; /* each may be NULL */
	bool has_compat;
	bool has_sought_architectures;
	struct hash_map tasks;
	int32_t *occupants; /* by CPU: the task that is on it, or 0 */
	struct batch batch;
	struct printer *printer;
	struct buf text;
	bool has_failed;
};

static struct tracked_task *find_task(const struct replay *replay, int32_t pid)
{
	return hash_map_find(&replay->tasks, &pid, sizeof(pid));
}

/* NULL for the idle task, past MAX_TASKS, or if out of memory. */
static struct tracked_task *get_task(struct replay *replay, int32_t pid)
{
	struct tracked_task *task = find_task(replay, pid);

	if (task || pid <= 0 || pid >= PID_LIMIT || hash_map_count(&replay->tasks) >= MAX_TASKS)
		return task;
	task = calloc(1, sizeof(*task));
	if (task)
		task->state.pid = pid;
	if (task && !hash_map_add(&replay->tasks, &task->link, &task->state.pid, sizeof(pid)))
		return task;
	free(task);
	replay->has_failed = true;
	return NULL;
}

static void drop_task(struct replay *replay, struct tracked_task *task)
{
	hash_map_remove(&replay->tasks, &task->link);
	free(task);
}

static void take_stack(const struct replay *replay, struct item item, struct tracked_task *task)
{
	struct item stack = stacks_of(&replay->batch, item).kernel;
	struct record record = stack.block ? item_record(stack) : (struct record){ 0 };
	struct bytes frames = stack.block ? stack_addresses(&record) : (struct bytes){ 0 };
	struct abi abi = item.block->abi;

	task->state.frame_count = MIN(frames.len / abi.long_size, FIRST_STATE_MAX_FRAMES);
	for (size_t i = 0; i < task->state.frame_count; i++)
		task->frames[i] = load_uint(abi, frames.data + i * abi.long_size, abi.long_size);
}

static char state_letter(struct replay *replay, const struct record *record)
{
	const struct field *field = event_type_field(record->type, "prev_state");

	replay->text.len = 0;
	if (field)
		printer_print_field_name(replay->printer, record, field, &replay->text);
	return (char)(replay->text.len ? *replay->text.data : '\0');
}

static void see_switch(struct replay *replay, struct item item, const struct record *record)
{
	uint32_t cpu = item.block->origin.cpu;
	struct tracked_task *task = find_task(replay, replay->occupants[cpu]);
	char letter = state_letter(replay, record);

	/* If this is not the task that leaves, its own switch is missing. */
	if (task && task->state.is_on_cpu && task->state.cpu == cpu) {
		task->state.state = '\0';
		task->state.is_on_cpu = false;
	}
	task = get_task(replay, (int32_t)record_number(record, "prev_pid"));
	if (task && (!letter || !strchr(LIVING_STATES, letter))) {
		drop_task(replay, task);
	} else if (task) {
		task->state.state = letter;
		task->state.is_on_cpu = false;
		task->state.cpu = cpu;
		take_stack(replay, item, task);
	}
	replay->occupants[cpu] = (int32_t)record_number(record, "next_pid");
	task = get_task(replay, replay->occupants[cpu]);
	if (!task)
		return;
	task->state.state = 'R';
	task->state.is_on_cpu = true;
	task->state.cpu = cpu;
}

static void see_wake_up(struct replay *replay, const struct record *record)
{
	struct tracked_task *task = find_task(replay, (int32_t)record_number(record, "pid"));

	if (task && task->state.state)
		task->state.state = 'R';
}

/* A named event has a field for each argument, and a raw one has an array of them. */
static void take_arguments(const struct record *record, uint64_t *arguments)
{
	const struct event_type *type = record->type;
	const struct field *array = event_type_field(type, "args");
	const struct field *field = syscall_number_field(type);
	struct bytes bytes;

	memset(arguments, 0, SYSCALL_MAX_ARGUMENTS * sizeof(*arguments));
	if (array && array->kind == FIELD_ARRAY && record_bytes(record, array, &bytes)) {
		for (size_t i = 0; i < MIN(bytes.len / array->element_size, SYSCALL_MAX_ARGUMENTS);
		     i++)
			arguments[i] = array_element(type->abi, array, bytes, i);
		return;
	}
	for (size_t i = 0; i < SYSCALL_MAX_ARGUMENTS && ++field < type->fields + type->field_count;
	     i++)
		if (field_is_number(field))
			record_integer(record, field, &arguments[i]);
}

/* A task of which nothing else is known takes no more room. @task may be NULL. */
static void end_call(struct replay *replay, struct tracked_task *task)
{
	if (!task)
		return;
	task->state.is_in_call = false;
	task->state.frame_count = 0;
	if (!task->state.state)
		drop_task(replay, task);
}

/* It waits for the first call, since an architecture that is unknown is logged. */
static void seek_architectures(struct replay *replay)
{
	replay->has_sought_architectures = true;
	replay->native = source_architecture(replay->source);
	replay->has_compat = task_store_flags(replay->store) & STORE_HAS_COMPAT;
	if (replay->has_compat)
		replay->compat = source_compat_architecture(replay->source);
}

static bool never_returns(struct replay *replay, struct item entry, int64_t call)
{
	enum task_abi abi = ABI_NATIVE;

	if (!replay->has_sought_architectures)
		seek_architectures(replay);
	if (replay->has_compat)
		abi = task_store_abi(replay->store, item_task(entry)->pid, entry.entry->time, NULL);
	return syscall_is_exit(
		syscall_name(architecture_for_abi(replay->native, replay->compat, abi), call));
}

static void see_entry(struct replay *replay, struct item item, const struct record *record)
{
	const struct field *field = syscall_number_field(record->type);
	struct tracked_task *task = get_task(replay, item_task(item)->pid);
	uint64_t number;

	if (!task || !field || !record_integer(record, field, &number) || number > INT32_MAX ||
	    never_returns(replay, item, (int64_t)number)) {
		end_call(replay, task);
		return;
	}
	task->called_at = item.entry->time;
	task->state.is_in_call = true;
	task->state.call = (int64_t)number;
	task->state.cpu = item.block->origin.cpu;
	take_arguments(record, task->state.arguments);
	take_stack(replay, item, task);
}

/* Only a task that is on another CPU cannot have done anything in the gap. */
static void see_gap(struct replay *replay, struct item gap)
{
	hash_map_for_each(struct tracked_task, task, &replay->tasks) {
		task->state.is_in_call = false;
		if (!task->state.is_on_cpu || task->state.cpu == gap.block->origin.cpu)
			drop_task(replay, task);
	}
}

static void see(struct replay *replay, struct item item)
{
	struct record record = item_record(item);
	const struct event_type *type = record.type;

	if (!type)
		return;
	if (event_type_is(type, "sched", "sched_switch"))
		see_switch(replay, item, &record);
	else if (!strcmp(type->system, "sched") && skip_prefix(type->name, "sched_wak"))
		see_wake_up(replay, &record);
	else if (strstr(type->system, "syscalls") && skip_prefix(type->name, "sys_enter"))
		see_entry(replay, item, &record);
	else if (strstr(type->system, "syscalls") && skip_prefix(type->name, "sys_exit"))
		end_call(replay, find_task(replay, item_task(item)->pid));
}

static int see_all(struct replay *replay, struct reader *reader, uint64_t time,
		   const atomic_bool *is_cancelled)
{
	int more;

	while ((more = reader_next(reader, RANGE_SIZE, &replay->batch)) > 0) {
		if (is_given_up(is_cancelled))
			return -ECANCELED;
		printer_use(replay->printer, replay->batch.symtab, NULL);
		array_for_each(item, &replay->batch) {
			if (item->entry->time >= time)
				return 0;
			if (item_is_break(*item))
				see_gap(replay, *item);
			else if (!entry_is_gap(item->entry))
				see(replay, *item);
		}
	}
	return more;
}

static void load_states(struct replay *replay, const struct coverage *coverage)
{
	array_for_each(state, &coverage->states) {
		struct tracked_task *task = get_task(replay, state->pid);

		if (!task)
			return;
		task->state = *state;
		task->called_at = coverage->begin;
		for (size_t i = 0; i < state->frame_count; i++)
			task->frames[i] = coverage->frames.items[state->first_frame + i];
		if (state->is_on_cpu)
			replay->occupants[state->cpu] = state->pid;
	}
}

/* A call has no exit if its task dies in it, and has another pid's if it is a thread's exec. */
static void end_calls_of_the_gone(struct replay *replay, uint64_t time)
{
	struct task_store *store = replay->store;

	hash_map_for_each(struct tracked_task, task, &replay->tasks) {
		struct task_life life;

		if (!task->state.is_in_call)
			continue;
		life = task_store_life(store, task->state.pid, task->called_at, NULL);
		if ((life.exited_at && life.exited_at < time) ||
		    (life.next_pid &&
		     task_store_life(store, life.next_pid, time, NULL).former_pid ==
			     task->state.pid))
			end_call(replay, task);
	}
}

static int store_states(const struct replay *replay, struct coverage *coverage)
{
	coverage->states.count = coverage->frames.count = 0;
	hash_map_for_each(struct tracked_task, task, &replay->tasks)
		if (coverage_add(coverage, task->state, task->frames, task->state.frame_count))
			return -ENOMEM;
	coverage_settle(coverage);
	return replay->has_failed || replay->text.failed ? -ENOMEM : 0;
}

static int run_replay(struct replay *replay, struct coverage *coverage, const struct reader *view,
		      uint64_t time)
{
	struct reader_request request = { reader_instance(view), .mode = READ_HISTORY,
					  .flags = READER_LOOKS_AHEAD,
					  .is_cancelled = reader_cancellation(view) };
	const struct stream_set *set;
	struct reader *reader;
	bool is_whole = true;
	int err = reader_open(&request, &reader, NULL);

	if (err)
		return err;
	set = reader_streams(reader);
	replay->store = set->tasks;
	for (size_t i = 0; i < set->count; i++)
		is_whole &=
			!set->streams[i]->forgotten.is_any || set->streams[i]->kind != STREAM_RING;
	if (is_whole) {
		load_states(replay, coverage);
		err = see_all(replay, reader, time, request.is_cancelled);
		end_calls_of_the_gone(replay, time);
	}
	batch_deinit(&replay->batch);
	reader_close(reader);
	return err ?: store_states(replay, coverage);
}

int coverage_catch_up(struct coverage *coverage, const struct reader *reader, uint64_t time)
{
	struct replay replay = { .source = reader_instance(reader)->source,
				 .occupants = calloc(MAX_CPUS, sizeof(int32_t)),
				 .printer =
					 printer_create(reader_instance(reader)->source->catalog) };
	int err = -ENOMEM;

	if (replay.occupants && replay.printer)
		err = run_replay(&replay, coverage, reader, time);
	hash_map_clear(&replay.tasks, free);
	printer_destroy(replay.printer);
	buf_deinit(&replay.text);
	free(replay.occupants);
	return err;
}
