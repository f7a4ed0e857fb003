// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/live/task_lookup.h"

#include "base/file.h"
#include "base/parse.h"
#include "base/process.h"
#include "base/thread.h"
#include "source/kernel/events_dir.h"

#define MAX_FORMER_NAMES 65536

/* Reading saved_cmdlines may take one part in this many of the time; more, if a name is missing. */
#define USUAL_SHARE 50
#define URGENT_SHARE 8
#define TGIDS_SHARE 16

/* A stale name is a wrong answer, so asking again may take more, and save up for a burst. */
#define ASKING_SHARE 4
#define MAX_SAVED_TIME (500 * MSEC)

void task_lookup_init(struct task_lookup *lookup, int tracefs)
{
	*lookup = (struct task_lookup){ .tracefs = tracefs };
	pthread_mutex_init(&lookup->lock, NULL);
}

void task_lookup_deinit(struct task_lookup *lookup)
{
	task_table_deinit(&lookup->names.table);
	task_table_deinit(&lookup->tgids.table);
	task_table_deinit(&lookup->former_names);
}

void task_lookup_expire(struct task_lookup *lookup)
{
	guard(&lookup->lock);
	lookup->names.read_at = lookup->tgids.read_at = 0;
}

static uint64_t cpu_time(void)
{
	return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

static bool is_due(const struct kernel_list *list, unsigned int share)
{
	return !list->read_at || monotonic_now() - list->read_at >= (share + 1) * list->cost;
}

/* Names. */

static const char *recall(const struct task_lookup *lookup, int32_t pid)
{
	const struct task *task = task_table_find(&lookup->names.table, pid);

	if (!task)
		task = task_table_find(&lookup->former_names, pid);
	return task ? task->name : "";
}

/* Most tasks in saved_cmdlines are gone, and a failed open is a slow way to learn that. */
static bool ask_proc(int32_t pid, char name[TASK_NAME_SIZE])
{
	return root_pids_are_known() && process_exists(pid) && process_name(pid, name);
}

/* Whether @task's name starts as given, now or when it was last listed. If so, completes it. */
static bool complete_name(const struct task_lookup *lookup, struct task *task)
{
	char name[TASK_NAME_SIZE] = "";

	if (!ask_proc(task->pid, name) || !skip_prefix(name, task->name))
		strcpy(name, recall(lookup, task->pid)); /* NOLINT: it has that size too */
	if (!skip_prefix(name, task->name))
		return false;
	memcpy(task->name, name, strlen(name));
	return true;
}

static struct task judge_line(void *context, const struct doubtful_line *line)
{
	const struct task_lookup *lookup = context;
	struct task task = line->task;

	/* Most lines are as they were last time, and cost no look at /proc. */
	if (!strcmp(recall(lookup, task.pid), task.name))
		return task;
	for (size_t i = 0; i < line->host_count; i++) {
		struct task host = line->hosts[i];

		if (complete_name(lookup, &host))
			return host;
	}
	ask_proc(task.pid, task.name);
	return task;
}

static void replace_names(struct task_lookup *lookup, const char *text)
{
	struct task_table fresh = { 0 }, *names = &lookup->names.table;

	task_table_parse_judged(&fresh, text, judge_line, lookup);
	if (lookup->former_names.count >= MAX_FORMER_NAMES)
		task_table_deinit(&lookup->former_names);
	for (size_t i = 0; i < names->capacity; i++)
		if (names->slots[i].pid && !task_table_find(&fresh, names->slots[i].pid))
			task_table_set(&lookup->former_names, &names->slots[i]);
	task_table_deinit(names);
	*names = fresh;
}

static void read_names(struct task_lookup *lookup)
{
	auto_buf struct buf text = { 0 };
	uint64_t start = cpu_time();

	lookup->names.read_at = monotonic_now();
	if (!events_dir_read_text(lookup->tracefs, TEXT_SAVED_CMDLINES, &text))
		replace_names(lookup, text.data);
	lookup->names.cost = cpu_time() - start;
}

void task_lookup_preload(struct task_lookup *lookup)
{
	guard(&lookup->lock);
	read_names(lookup);
}

static uint64_t take_listed(const struct task_lookup *lookup, const struct name_request *request,
			    struct task *task)
{
	const char *name = recall(lookup, task->pid);

	memcpy(task->name, name, strlen(name));
	if (lookup->names.read_at < request->since ||
	    !task_table_find(&lookup->names.table, task->pid))
		return 0;
	return lookup->names.read_at;
}

/* Only /proc knows of a task that is still on its CPU, and only saved_cmdlines of a dead one. */
static uint64_t ask_afresh(struct task_lookup *lookup, struct name_request *request,
			   struct task *task, unsigned int share)
{
	uint64_t now = monotonic_now();

	if (ask_proc(task->pid, task->name))
		return now;
	if (!request->has_reloaded && is_due(&lookup->names, share)) {
		read_names(lookup);
		request->has_reloaded = true;
	}
	return take_listed(lookup, request, task);
}

uint64_t task_lookup_name(struct task_lookup *lookup, struct name_request *request,
			  struct task *task)
{
	uint64_t now = monotonic_now(), start, time;

	if (request->only_proc && ask_proc(task->pid, task->name))
		return now;
	if (request->only_proc && in_root_pid_namespace())
		return 0;
	guard(&lookup->lock);
	if (lookup->names.read_at < request->since && is_due(&lookup->names, USUAL_SHARE)) {
		read_names(lookup);
		request->has_reloaded = true;
	}
	if (!task_table_find(&lookup->names.table, task->pid))
		return ask_afresh(lookup, request, task, URGENT_SHARE);
	if (lookup->names.read_at >= request->since || !root_pids_are_known() ||
	    lookup->paid_until > now)
		return take_listed(lookup, request, task);
	start = cpu_time();
	time = ask_afresh(lookup, request, task, 0);
	lookup->paid_until = MAX(lookup->paid_until, now - MIN(now, MAX_SAVED_TIME)) +
			     ASKING_SHARE * (cpu_time() - start);
	return time;
}

/* Processes. */

/* The kernel never forgets an entry, so without record-tgid it may be an earlier task's. */
static void read_tgids(struct task_lookup *lookup, int instance)
{
	auto_buf struct buf option = { 0 }, text = { 0 };
	uint64_t start = cpu_time();

	lookup->tgids.read_at = monotonic_now();
	task_table_deinit(&lookup->tgids.table);
	if (!file_read(instance, "options/record-tgid", SMALL_TEXT_MAX_SIZE, &option) &&
	    *option.data == '1' &&
	    !file_read(lookup->tracefs, "saved_tgids", TGIDS_MAX_TEXT, &text))
		task_table_parse_tgids(&lookup->tgids.table, text.data, "");
	lookup->tgids.cost = cpu_time() - start;
}

int32_t task_lookup_tgid(struct task_lookup *lookup, int instance, int32_t pid, int32_t guess)
{
	int32_t tgid = root_pids_are_known() ? process_of_thread(pid, guess) : 0;

	if (tgid)
		return tgid;
	if (root_pids_are_known() && thread_was_ours(pid))
		return pid_to_root(getpid());
	guard(&lookup->lock);
	if (is_due(&lookup->tgids, TGIDS_SHARE))
		read_tgids(lookup, instance);
	return task_table_tgid(&lookup->tgids.table, pid);
}
