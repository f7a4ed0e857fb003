/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Task names by pid, as in saved_cmdlines. All zeroes is an empty table. Not thread-safe. */
#pragma once

#include "block/block.h"

#define TASK_TABLE_MAX_TEXT (16 * MIB)

struct task_table {
	struct task *slots; /* a hash table; pid 0 marks a free slot */
	size_t capacity;
	size_t count;
};

void task_table_deinit(struct task_table *table);

/* Adds or renames. Pid 0 and empty names are ignored. */
int task_table_set(struct task_table *table, const struct task *task);
const struct task *task_table_find(const struct task_table *table, int32_t pid);

/* Adds each "PID NAME" line of saved_cmdlines. */
int task_table_parse(struct task_table *table, const char *text);

/* These append lines of saved_cmdlines, with a space for any newline in a name. */
void task_print(const struct task *task, struct buf *out);
void task_table_print(const struct task_table *table, struct buf *out);

/* Names those of @tasks that the table knows. */
void task_table_name(const struct task_table *table, struct task *tasks, size_t count);
