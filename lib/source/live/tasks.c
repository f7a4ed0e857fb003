// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/live/tasks.h"

#include <signal.h>
#include <stdio.h>

#include "base/parse.h"
#include "base/process.h"
#include "source/events_dir.h"
#include "source/live/tracefs.h"

#define GENERATION_SIZE 32000

/* Reading saved_cmdlines may take one part in this many of the time; more, if a name is missing. */
#define USUAL_SHARE 50
#define URGENT_SHARE 8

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
