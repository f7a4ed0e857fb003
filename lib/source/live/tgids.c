// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/live/tgids.h"

#include "base/file.h"
#include "base/process.h"
#include "block/builder.h"
#include "source/kernel/events_dir.h"
#include "source/live/tracefs.h"

#define GENERATION_SIZE 32000

/* Reading saved_tgids may take one part in this many of the time. */
#define READING_SHARE 16

void live_tgids_init(struct live_tgids *tgids, int tracefs)
{
	*tgids = (struct live_tgids){ .tracefs = tracefs, .may_ask_proc = in_root_pid_namespace() };
	pthread_mutex_init(&tgids->lock, NULL);
}

void live_tgids_deinit(struct live_tgids *tgids)
{
	task_table_deinit(&tgids->recent);
	task_table_deinit(&tgids->older);
	task_table_deinit(&tgids->kernel);
}

void live_tgids_expire(struct live_tgids *tgids)
{
	guard(&tgids->lock);
	tgids->read_at = 0;
}

static void remember(struct live_tgids *tgids, int32_t pid, int32_t tgid)
{
	struct task task = { pid, .tgid = tgid };

	if (tgids->recent.count >= GENERATION_SIZE) {
		task_table_deinit(&tgids->older);
		tgids->older = tgids->recent;
		tgids->recent = (struct task_table){ 0 };
	}
	task_table_set(&tgids->recent, &task);
	if (task_table_find(&tgids->kernel, pid))
		task_table_set(&tgids->kernel, &task);
}

/* The kernel never forgets an entry, so without record-tgid it may be an earlier task's. */
static void refresh(struct live_tgids *tgids, int instance)
{
	auto_buf struct buf option = { 0 }, text = { 0 };
	uint64_t cpu_start;

	if (tgids->read_at && monotonic_now() - tgids->read_at < READING_SHARE * tgids->read_cost)
		return;
	cpu_start = read_clock(CLOCK_THREAD_CPUTIME_ID);
	task_table_deinit(&tgids->kernel);
	if (!file_read(instance, "options/record-tgid", SMALL_TEXT_MAX_SIZE, &option) &&
	    *option.data == '1' && !file_read(tgids->tracefs, "saved_tgids", TGIDS_MAX_TEXT, &text))
		tgids_parse(&tgids->kernel, text.data, "");
	tgids->read_at = monotonic_now();
	tgids->read_cost = read_clock(CLOCK_THREAD_CPUTIME_ID) - cpu_start;
}

static int32_t find(struct live_tgids *tgids, int instance, int32_t pid)
{
	int32_t recent = tgids_find(&tgids->recent, pid);
	int32_t known = recent ?: tgids_find(&tgids->older, pid);
	int32_t tgid = tgids->may_ask_proc ? process_of_thread(pid, known) : 0;

	if (!tgid) {
		refresh(tgids, instance);
		return tgids_find(&tgids->kernel, pid) ?: known;
	}
	if (tgid != recent)
		remember(tgids, pid, tgid);
	return tgid;
}

int32_t live_tgids_find(struct live_tgids *tgids, int instance, int32_t pid)
{
	guard(&tgids->lock);
	return find(tgids, instance, pid);
}

void live_tgids_fill(struct live_tgids *tgids, int instance, struct block *block, bool has_births)
{
	struct birth birth;

	guard(&tgids->lock);
	for (uint32_t i = 0; has_births && i < block->entry_count; i++)
		if (birth_of((struct item){ block, &block->entries[i] }, &birth))
			remember(tgids, birth.pid,
				 birth.sibling == birth.pid ? birth.pid :
							      find(tgids, instance, birth.sibling));
	for (uint32_t i = 0; i < block->task_count; i++)
		if (block->tasks[i].pid > 0)
			unshared_tasks(block)[i].tgid = find(tgids, instance, block->tasks[i].pid);
}
