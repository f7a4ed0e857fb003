// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/perf/tasks.h"

#include <errno.h>

#define MAX_NAMINGS (4 * MIB)

struct naming {
	uint64_t time;
	int32_t pid;
	int32_t parent; /* whose name it takes, or 0 */
	uint32_t order;
	char name[TASK_NAME_SIZE];
};

void perf_tasks_deinit(struct perf_tasks *tasks)
{
	array_deinit(tasks);
}

static int add(struct perf_tasks *tasks, struct naming naming)
{
	naming.order = tasks->count;
	tasks->is_full |= tasks->count == MAX_NAMINGS;
	return tasks->is_full || array_add(tasks, naming) ? 0 : -ENOMEM;
}

int perf_tasks_rename(struct perf_tasks *tasks, int32_t pid, uint64_t time, struct bytes name)
{
	struct naming naming = { time, .pid = pid };

	memcpy(naming.name, name.data,
	       strnlen((const char *)name.data, MIN(name.len, TASK_NAME_SIZE - 1)));
	return add(tasks, naming);
}

int perf_tasks_fork(struct perf_tasks *tasks, int32_t pid, uint64_t time, int32_t parent)
{
	return add(tasks, (struct naming){ time, pid, .parent = parent });
}

static int compare_times(const struct naming *a, const struct naming *b)
{
	return (a->time > b->time) - (a->time < b->time) ?:
		       (a->order > b->order) - (a->order < b->order);
}

static int compare_namings(const void *left, const void *right)
{
	const struct naming *a = left, *b = right;

	return (a->pid > b->pid) - (a->pid < b->pid) ?: compare_times(a, b);
}

static int compare_forks(const void *left, const void *right)
{
	return compare_times(*(struct naming *const *)left, *(struct naming *const *)right);
}

int perf_tasks_settle(struct perf_tasks *tasks)
{
	auto_array ARRAY(struct naming *) forks = { 0 };
	uint64_t last;

	if (tasks->count)
		qsort(tasks->items, tasks->count, sizeof(struct naming), compare_namings);
	array_for_each(naming, tasks)
		if (naming->parent && !array_add(&forks, naming))
			return -ENOMEM;
	/* In the order of time, so that a parent has its own name by then. */
	if (forks.count)
		qsort(forks.items, forks.count, sizeof(struct naming *), compare_forks);
	array_for_each(fork, &forks) {
		const char *name = perf_tasks_find(tasks, (*fork)->parent, (*fork)->time, &last);

		if (name)
			memmove((*fork)->name, name, TASK_NAME_SIZE);
	}
	return 0;
}

const char *perf_tasks_find(const struct perf_tasks *tasks, int32_t pid, uint64_t time,
			    uint64_t *last)
{
	const struct naming key = { time, pid, .order = UINT32_MAX }, *namings = tasks->items;
	size_t low = 0, high = tasks->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare_namings(&namings[middle], &key) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	*last = low < tasks->count && namings[low].pid == pid ? namings[low].time - 1 : UINT64_MAX;
	return low && namings[low - 1].pid == pid && *namings[low - 1].name ?
		       namings[low - 1].name :
		       NULL;
}
