// SPDX-License-Identifier: LGPL-2.1-or-later
/* A stored history of tasks: it is read, asked about, cut short, written and read again. */
#include "task/history.h"

#include "fuzz.h"

/* The seeds have small pids and times. */
#define MAX_PID 8
#define MAX_TIME 100

/* A few pids that are far apart fill a store of this size, so that it forgets. */
#define STORE_LIMIT (32 * KIB)

static void ask_about(struct task_store *store, int32_t pid, uint64_t time)
{
	struct time_range holds = ALL_TIMES;
	auto_buf struct buf text = { 0 };

	require(!task_store_find(store, pid, time, &holds).name[TASK_NAME_SIZE - 1]);
	task_store_find_leader(store, pid, time, &holds);
	task_store_number(store, TASK_PPID, pid, time, &holds);
	task_store_text(store, TASK_CMDLINE, pid, time, &holds, &text);
	task_store_abi(store, pid, time, &holds);
	task_store_life(store, pid, time, &holds);
	require(time_range_has(holds, time));
}

static struct task_store *read_history(struct buf *text)
{
	struct task_store *store = task_store_create(STORE_LIMIT, 0);

	require(store && buf_string(text) && !task_history_parse(store, text->data, ""));
	for (int32_t pid = 1; pid <= MAX_PID; pid++) {
		for (uint64_t time = 0; time <= MAX_TIME; time += 10)
			ask_about(store, pid, time);
		ask_about(store, pid, AFTER_THE_TRACE);
	}
	return store;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct history_request request = { "", size % MAX_TIME, UINT64_MAX, .max_size = 4 * KIB };
	auto_buf struct buf text = { 0 }, excerpt = { 0 };
	struct task_store *store;

	buf_add(&text, data, size);
	store = read_history(&text);
	task_history_print(store, &request, NULL, &excerpt);
	task_store_unref(store);
	require_harmless(&excerpt);
	task_store_unref(read_history(&excerpt));
	return 0;
}
