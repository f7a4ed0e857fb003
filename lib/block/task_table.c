// SPDX-License-Identifier: LGPL-2.1-or-later
#include "block/task_table.h"

#include "base/parse.h"

#define FIRST_CAPACITY 64

void task_table_deinit(struct task_table *table)
{
	free(table->slots);
	*table = (struct task_table){ 0 };
}

static struct task *slot_for(const struct task_table *table, int32_t pid)
{
	size_t at = (uint32_t)pid * HASH_MULTIPLIER >> 32;

	while (table->slots[at %= table->capacity].pid && table->slots[at].pid != pid)
		at++;
	return &table->slots[at];
}

static int grow(struct task_table *table)
{
	struct task_table larger = { .capacity = MAX(2 * table->capacity, FIRST_CAPACITY),
				     .count = table->count };

	larger.slots = calloc(larger.capacity, sizeof(*larger.slots));
	if (!larger.slots)
		return -ENOMEM;
	for (size_t i = 0; i < table->capacity; i++)
		if (table->slots[i].pid)
			*slot_for(&larger, table->slots[i].pid) = table->slots[i];
	free(table->slots);
	*table = larger;
	return 0;
}

int task_table_set(struct task_table *table, const struct task *task)
{
	struct task *slot;

	if (!task->pid || !*task->name)
		return 0;
	if (2 * table->count >= table->capacity && grow(table))
		return -ENOMEM;
	slot = slot_for(table, task->pid);
	table->count += !slot->pid;
	*slot = *task;
	return 0;
}

const struct task *task_table_find(const struct task_table *table, int32_t pid)
{
	const struct task *slot = table->count ? slot_for(table, pid) : NULL;

	return slot && slot->pid ? slot : NULL;
}

static bool starts_task(const char **line, uint64_t *pid)
{
	return parse_digits(line, 10, pid) && *pid <= INT32_MAX && *(*line)++ == ' ';
}

/* The kernel does not escape names, so a line that starts no task goes on with the last. */
static const char *find_name_end(const char *name)
{
	const char *end = strchrnul(name, '\n');

	while (*end && end[1]) {
		const char *next = end + 1, *next_end = strchrnul(next, '\n');
		uint64_t pid;

		if (next_end - name >= TASK_NAME_SIZE || starts_task(&next, &pid))
			break;
		end = next_end;
	}
	return end;
}

int task_table_parse(struct task_table *table, const char *text)
{
	int err = 0;

	for (const char *end; *text && !err; text = end + !!*end) {
		const char *name = text;
		struct task task = { 0 };
		uint64_t pid;

		end = strchrnul(text, '\n');
		if (!starts_task(&name, &pid))
			continue;
		end = find_name_end(name);
		task.pid = (int32_t)pid;
		memcpy(task.name, name, MIN(end - name, TASK_NAME_SIZE - 1));
		if (strcmp(task.name, "<...>") != 0)
			err = task_table_set(table, &task);
	}
	return err;
}

void task_print(const struct task *task, struct buf *out)
{
	struct task copy = *task;

	for (char *c = copy.name; (c = strchr(c, '\n'));)
		*c = ' ';
	if (copy.pid > 0)
		buf_printf(out, "%d %s\n", copy.pid, copy.name);
}

void task_table_print(const struct task_table *table, struct buf *out)
{
	for (size_t i = 0; i < table->capacity; i++)
		task_print(&table->slots[i], out);
}

void task_table_name(const struct task_table *table, struct task *tasks, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const struct task *known = task_table_find(table, tasks[i].pid);

		if (known)
			tasks[i] = *known;
	}
}
