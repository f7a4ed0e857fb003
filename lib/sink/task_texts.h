/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the lines of one batch say of their tasks, so that each name is escaped only once. */
#pragma once

#include "base/digits.h"
#include "block/block.h"

#define TASK_TEXT_SLOTS 128
#define TASK_TEXT_SIZE 160 /* a pid, a tgid, and a name with every byte escaped */

/* Only @tasks has to start as zeroes. */
struct task_texts {
	const struct task *tasks[TASK_TEXT_SLOTS];
	uint8_t lens[TASK_TEXT_SLOTS];
	char texts[TASK_TEXT_SLOTS][TASK_TEXT_SIZE];
};

typedef void task_writer(const struct task *task, struct buf *out);

static inline void task_texts_init(struct task_texts *known)
{
	memset(known->tasks, 0, sizeof(known->tasks));
}

/* Returns the slot that has what @write makes of @task. The end of @out serves as scratch space. */
static inline size_t task_texts_find(struct task_texts *known, const struct task *task,
				     task_writer *write, struct buf *out)
{
	size_t slot = (uint32_t)task->pid % TASK_TEXT_SLOTS, start;
	const struct task *last = known->tasks[slot];

	if (likely(last == task))
		return slot;
	known->tasks[slot] = task;
	/* Each block has its own copy of a task. */
	if (last && !memcmp(last, task, sizeof(*task)))
		return slot;
	start = out->len;
	write(task, out);
	known->lens[slot] = out->len - start;
	if (known->lens[slot])
		memcpy(known->texts[slot], out->data + start, known->lens[slot]);
	out->len = start;
	return slot;
}

static inline char *task_texts_put(const struct task_texts *known, size_t slot, char *to)
{
	return put_padded(to, known->texts[slot], known->lens[slot]);
}
