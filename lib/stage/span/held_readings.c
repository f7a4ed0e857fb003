// SPDX-License-Identifier: LGPL-2.1-or-later
#include "stage/span/held_readings.h"

struct task_readings {
	struct hash_link link;
	int32_t pid;
	size_t size; /* as it was last counted */
	struct readings readings;
};

static void task_destroy(void *task)
{
	if (task)
		readings_deinit(&((struct task_readings *)task)->readings);
	free(task);
}

void held_readings_deinit(struct held_readings *held)
{
	hash_map_clear(&held->tasks, task_destroy);
	task_destroy(held->spare);
	readings_deinit(&held->none);
}

static void drop(struct held_readings *held, struct task_readings *task)
{
	hash_map_remove(&held->tasks, &task->link);
	held->size -= task->size;
	task_destroy(held->spare);
	held->spare = task;
}

static struct task_readings *find(const struct held_readings *held, int32_t pid)
{
	return hash_map_find(&held->tasks, &pid, sizeof(pid));
}

/* NULL if out of memory. */
static struct task_readings *add_task(struct held_readings *held, int32_t pid)
{
	struct task_readings *task = take_ptr(held->spare) ?: calloc(1, sizeof(*task));

	if (!task)
		return NULL;
	task->pid = pid;
	task->size = 0;
	readings_clear(&task->readings);
	if (hash_map_add(&held->tasks, &task->link, &task->pid, sizeof(pid)))
		task_destroy(take_ptr(task));
	return task;
}

int held_readings_add(struct held_readings *held, int32_t pid, const struct record *record,
		      uint64_t time)
{
	struct task_readings *task = find(held, pid) ?: add_task(held, pid);
	int err = task ? readings_add(&task->readings, record, time) : -ENOMEM;

	if (err)
		return err;
	held->size -= task->size;
	task->size = sizeof(*task) + task->readings.records.capacity + task->readings.argv.capacity;
	held->size += task->size;
	while (held->size > MAX_HELD_READINGS_SIZE)
		drop(held, hash_map_oldest(&held->tasks));
	return 0;
}

void held_readings_drop(struct held_readings *held, int32_t pid)
{
	struct task_readings *task = find(held, pid);

	if (task)
		drop(held, task);
}

struct readings *held_readings_of(struct held_readings *held, int32_t pid)
{
	struct task_readings *task = find(held, pid);

	return task ? &task->readings : &held->none;
}
