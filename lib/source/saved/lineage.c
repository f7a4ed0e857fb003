// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/saved/lineage.h"

struct lineage {
	atomic_uint refs;
	ARRAY(struct birth) births; /* by pid and time; each has its tgid as its sibling, or 0 */
	struct task_table carried;  /* the tgids that blocks had already */
};

struct lineage *lineage_ref(struct lineage *lineage)
{
	if (lineage)
		lineage->refs++;
	return lineage;
}

void lineage_unref(struct lineage *lineage)
{
	if (!lineage || --lineage->refs)
		return;
	array_deinit(&lineage->births);
	task_table_deinit(&lineage->carried);
	free(lineage);
}

static int collect(struct lineage *lineage, const struct block *block)
{
	struct birth birth;

	for (uint32_t i = 0; i < block->task_count; i++)
		if (block->tasks[i].tgid && task_table_set(&lineage->carried, &block->tasks[i]))
			return -ENOMEM;
	for (uint32_t i = 0; i < block->entry_count; i++)
		if (birth_of((struct item){ block, &block->entries[i] }, &birth) &&
		    !array_add(&lineage->births, birth))
			return -ENOMEM;
	return 0;
}

static int compare_times(const void *left, const void *right)
{
	const struct birth *a = left, *b = right;

	return (a->time > b->time) - (a->time < b->time);
}

static int compare_births(const void *left, const void *right)
{
	const struct birth *a = left, *b = right;

	return (a->pid > b->pid) - (a->pid < b->pid) ?: compare_times(a, b);
}

/* A thread has the tgid that its maker had at the time. -1 hides that of an earlier task. */
static int resolve(struct lineage *lineage, const struct task_table *known)
{
	struct task_table now = { 0 };
	int err = 0;

	if (!lineage->births.count)
		return 0;
	qsort(lineage->births.items, lineage->births.count, sizeof(struct birth), compare_times);
	array_for_each(birth, &lineage->births) {
		int32_t maker = birth->sibling;

		if (maker != birth->pid)
			birth->sibling = tgids_find(&now, maker) ?: tgids_find(known, maker);
		birth->sibling = MAX(birth->sibling, 0);
		err = err   ?:
			      task_table_set(&now, &(struct task){ birth->pid,
								   .tgid = birth->sibling ?: -1 });
	}
	task_table_deinit(&now);
	qsort(lineage->births.items, lineage->births.count, sizeof(struct birth), compare_births);
	return err;
}

int lineage_create(const struct stream_set *set, const struct task_table *known,
		   const atomic_bool *is_cancelled, struct lineage **ret)
{
	struct lineage *lineage = calloc(1, sizeof(*lineage));
	int err = 0;

	if (!lineage)
		return -ENOMEM;
	lineage->refs = 1;
	for (size_t i = 0; i < set->count; i++) {
		struct cpu_stream *stream = set->streams[i];

		for (uint64_t number = stream->first; !err && number < stream->end; number++) {
			struct block *block = NULL;

			err = is_given_up(is_cancelled) ? -ECANCELED :
							  stream->ops->get(stream, &number, &block);
			if (!err && block)
				err = collect(lineage, block);
			block_unref(block);
		}
	}
	err = err ?: resolve(lineage, known);
	if (err)
		lineage_unref(lineage);
	else
		*ret = lineage;
	return err;
}

int32_t lineage_find(const struct lineage *lineage, int32_t pid, uint64_t time)
{
	const struct birth wanted = { time, .pid = pid }, *births;
	size_t low = 0, high;

	if (!lineage)
		return 0;
	births = lineage->births.items;
	for (high = lineage->births.count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (compare_births(&births[middle], &wanted) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	if (low && births[low - 1].pid == pid && births[low - 1].sibling)
		return births[low - 1].sibling;
	if (low < lineage->births.count && births[low].pid == pid && births[low].is_exec)
		return pid;
	return tgids_find(&lineage->carried, pid);
}
