// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/live/tasks.h"

#include <signal.h>
#include <stdio.h>

#include "base/parse.h"
#include "base/process.h"
#include "block/builder.h"
#include "source/kernel/events_dir.h"
#include "source/live/tracefs.h"

#define GENERATION_SIZE 32000

/* Reading saved_cmdlines may take one part in this many of the time; more, if a name is missing. */
#define USUAL_SHARE 50
#define URGENT_SHARE 8

/* A wrong name is a wrong answer, so correcting them may take more, and save up for a burst. */
#define CORRECTING_SHARE 4
#define MAX_SAVED_TIME (500 * MSEC)
/* An event's time of day is known to within this. */
#define WALL_MARGIN MSEC

void task_names_init(struct task_names *names, int tracefs)
{
	*names = (struct task_names){ .tracefs = tracefs, .may_ask_proc = in_root_pid_namespace() };
	pthread_mutex_init(&names->lock, NULL);
}

void task_names_deinit(struct task_names *names)
{
	task_table_deinit(&names->kernel);
	task_table_deinit(&names->recent);
	task_table_deinit(&names->older);
}

void task_names_expire(struct task_names *names)
{
	guard(&names->lock);
	names->read_at = 0;
}

static void remember(struct task_names *names, const struct task *task)
{
	if (names->recent.count >= GENERATION_SIZE) {
		task_table_deinit(&names->older);
		names->older = names->recent;
		names->recent = (struct task_table){ 0 };
	}
	task_table_set(&names->recent, task);
}

static const char *recall(const struct task_names *names, int32_t pid)
{
	const struct task *task = task_table_find(&names->kernel, pid)	       ?:
					  task_table_find(&names->recent, pid) ?:
					  task_table_find(&names->older, pid);

	return task ? task->name : "";
}

/* Most tasks in saved_cmdlines are gone, and a failed open is a slow way to learn that. */
static bool ask_proc(const struct task_names *names, int32_t pid, char name[TASK_NAME_SIZE])
{
	return names->may_ask_proc && (!kill(pid, 0) || errno != ESRCH) && process_name(pid, name);
}

/* Whether @task's name starts as given, now or when it was last seen. If so, completes the name. */
static bool complete_name(const struct task_names *names, struct task *task)
{
	char name[TASK_NAME_SIZE] = "";

	if (!ask_proc(names, task->pid, name) || !skip_prefix(name, task->name))
		snprintf(name, sizeof(name), "%s", recall(names, task->pid));
	if (!skip_prefix(name, task->name))
		return false;
	memcpy(task->name, name, strlen(name));
	return true;
}

static struct task judge_line(void *context, const struct doubtful_line *line)
{
	const struct task_names *names = context;
	struct task task = line->task;

	/* Most lines are as they were last time, and cost no look at /proc. */
	if (!strcmp(recall(names, task.pid), task.name))
		return task;
	for (size_t i = 0; i < line->host_count; i++) {
		struct task host = line->hosts[i];

		if (complete_name(names, &host))
			return host;
	}
	ask_proc(names, task.pid, task.name);
	return task;
}

static void replace_kernel_names(struct task_names *names, const char *text)
{
	struct task_table fresh = { 0 };

	task_table_parse_judged(&fresh, text, judge_line, names);
	for (size_t i = 0; i < names->kernel.capacity; i++) {
		const struct task *task = &names->kernel.slots[i];

		if (task->pid && !task_table_find(&fresh, task->pid))
			remember(names, task);
	}
	task_table_deinit(&names->kernel);
	names->kernel = fresh;
}

static void refresh(struct task_names *names, unsigned int share)
{
	auto_buf struct buf text = { 0 };
	uint64_t start = monotonic_now();
	uint64_t cpu_start = read_clock(CLOCK_THREAD_CPUTIME_ID);

	if (names->read_at && start - names->read_at < share * names->read_cost)
		return;
	names->read_wall = read_clock(CLOCK_REALTIME);
	if (!events_dir_read_text(names->tracefs, TEXT_SAVED_CMDLINES, &text))
		replace_kernel_names(names, text.data);
	names->read_at = monotonic_now();
	names->read_cost = read_clock(CLOCK_THREAD_CPUTIME_ID) - cpu_start;
}

static void fill(struct task_names *names, struct task *task)
{
	const struct task *known = task_table_find(&names->kernel, task->pid);

	if (!known && ask_proc(names, task->pid, task->name)) {
		remember(names, task);
		return;
	}
	if (!known)
		refresh(names, URGENT_SHARE);
	task_table_name(&names->older, task, 1);
	task_table_name(&names->recent, task, 1);
	task_table_name(&names->kernel, task, 1);
}

void task_names_fill(struct task_names *names, struct task *tasks, size_t count)
{
	guard(&names->lock);
	refresh(names, USUAL_SHARE);
	for (size_t i = 0; i < count; i++)
		if (tasks[i].pid > 0)
			fill(names, &tasks[i]);
}

void task_names_learn(struct task_names *names, const struct task *task)
{
	guard(&names->lock);
	remember(names, task);
}

/* Marks the tasks that have events from after the names were read. */
static void find_doubtful(const struct task_names *names, const struct block *block,
			  struct wall_clock *wall, uint32_t clock_epoch, bool *is_doubtful)
{
	const struct block_entry *entry = &block->entries[block->entry_count - 1];
	struct wall_span span;
	uint64_t offset, since;

	if (!wall_clock_find(wall, clock_epoch, entry->time, &span))
		return;
	offset = wall_step_apply(&span.step, entry->time) - entry->time;
	since = MAX((int64_t)(names->read_wall - WALL_MARGIN - offset), 0);
	for (size_t left = block->entry_count; left && entry->time >= since; left--, entry--)
		if (!entry_is_gap(entry))
			is_doubtful[entry->task] = block->tasks[entry->task].pid > 0;
}

static void name_by_exits(struct task_names *names, struct block *block,
			  const struct event_type *exit, bool *is_doubtful)
{
	for (uint32_t i = 0; i < block->entry_count; i++) {
		const struct block_entry *entry = &block->entries[i];
		struct task *task = &unshared_tasks(block)[entry->task];
		struct record record;

		if (entry_is_gap(entry) ||
		    load_u16(block->abi, block->data + entry->offset) != exit->id)
			continue;
		record = block_record(block, entry);
		if (!record_names_task(&record, task->pid, task->name))
			continue;
		task_table_set(&names->kernel, task);
		is_doubtful[entry->task] = false;
	}
}

/* Only /proc knows of a task that is still on its CPU, and only saved_cmdlines of a dead one. */
static void ask_again(struct task_names *names, struct task *tasks, size_t count,
		      const bool *is_doubtful)
{
	bool has_dead = false;

	for (size_t i = 0; i < count; i++)
		has_dead |= is_doubtful[i] && kill(tasks[i].pid, 0) && errno == ESRCH;
	if (has_dead)
		refresh(names, 0);
	for (size_t i = 0; i < count; i++) {
		if (is_doubtful[i] && ask_proc(names, tasks[i].pid, tasks[i].name))
			task_table_set(&names->kernel, &tasks[i]);
		else if (is_doubtful[i])
			task_table_name(&names->kernel, &tasks[i], 1);
	}
}

void task_names_correct(struct task_names *names, struct block *block,
			const struct event_type *exit, struct wall_clock *wall,
			uint32_t clock_epoch)
{
	auto_free bool *is_doubtful = calloc(block->task_count + 1, sizeof(*is_doubtful));
	uint64_t now = monotonic_now(), cpu_start;

	if (!is_doubtful)
		return;
	guard(&names->lock);
	if (names->may_ask_proc && names->paid_until <= now)
		find_doubtful(names, block, wall, clock_epoch, is_doubtful);
	if (exit)
		name_by_exits(names, block, exit, is_doubtful);
	if (!memchr(is_doubtful, true, block->task_count))
		return;
	cpu_start = read_clock(CLOCK_THREAD_CPUTIME_ID);
	ask_again(names, unshared_tasks(block), block->task_count, is_doubtful);
	names->paid_until = MAX(names->paid_until, now - MIN(now, MAX_SAVED_TIME)) +
			    CORRECTING_SHARE * (read_clock(CLOCK_THREAD_CPUTIME_ID) - cpu_start);
}
