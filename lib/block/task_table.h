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

/* Adds or replaces. Pid 0 is ignored, and so is a task with neither a name nor a tgid. */
int task_table_set(struct task_table *table, const struct task *task);
const struct task *task_table_find(const struct task_table *table, int32_t pid);

/*
 * The kernel does not escape names, so a short line of saved_cmdlines may be the end of the name
 * above it: "7 x\n8 sshd" is two tasks, or one. This is such a line.
 */
struct doubtful_line {
	struct task task;
	/* The tasks whose names it could be in, nearest first, each with its name up to there. */
	struct task hosts[TASK_NAME_SIZE / (sizeof("\n1 ") - 1)];
	size_t host_count;
};

/* Gives what is true: the line's task, that task under another name, or one of its hosts. */
typedef struct task line_judge(void *context, const struct doubtful_line *line);

/*
 * Fills an empty table from the "PID NAME" lines of saved_cmdlines. A doubtful line never overrules
 * another line. One that no certain line contradicts goes to @judge, if there is one.
 */
int task_table_parse_judged(struct task_table *table, const char *text, line_judge *judge,
			    void *context);
int task_table_parse(struct task_table *table, const char *text);

/* These append lines of saved_cmdlines. A newline becomes a space, and blank names are left out. */
void task_print(const struct task *task, struct buf *out);
void task_table_print(const struct task_table *table, struct buf *out);

/* Names those of @tasks that the table knows. */
void task_table_name(const struct task_table *table, struct task *tasks, size_t count);
