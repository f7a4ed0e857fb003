/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The kernel's saved_cmdlines or saved_tgids, by pid. All zeroes is empty. Not thread-safe. */
#pragma once

#include "task/store.h"

#define TASK_TABLE_MAX_TEXT (16 * MIB)
#define TGIDS_MAX_TEXT (64 * MIB)

/* In the header_event of an exported trace.dat, it starts each line that is as in saved_tgids. */
#define EXPORTED_TGID_PREFIX "# tgid "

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

/* Adds the lines of @text that are @prefix and then "PID TGID". The tasks have no names. */
int task_table_parse_tgids(struct task_table *table, const char *text, const char *prefix);

static inline int32_t task_table_tgid(const struct task_table *table, int32_t pid)
{
	const struct task *task = task_table_find(table, pid);

	return task ? task->tgid : 0;
}

/* These add a saved trace's lists to @store, as looked up at @time. */
int task_store_add_cmdlines(struct task_store *store, const char *text, uint64_t time);
int task_store_add_tgids(struct task_store *store, const char *text, const char *prefix,
			 uint64_t time);
