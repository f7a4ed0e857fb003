// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/file_ends.h"

struct file_end {
	TAILQ_ENTRY(file_end) link;
	LIST_ENTRY(file_end) bucket_link;
	struct position last;
	uint32_t tag;
	size_t count;
	struct position cpus[];
};

static size_t size_for(size_t count)
{
	return sizeof(struct file_end) + count * sizeof(struct position);
}

static struct file_end_bucket *bucket_of(struct file_ends *ends, struct position last)
{
	return &ends->buckets[(last.time + last.seq) * HASH_MULTIPLIER >>
			      (64 - FILE_ENDS_HASH_BITS)];
}

static void forget_oldest(struct file_ends *ends)
{
	struct file_end *end = TAILQ_LAST(&ends->list, file_end_list);

	TAILQ_REMOVE(&ends->list, end, link);
	LIST_REMOVE(end, bucket_link);
	ends->size -= size_for(end->count);
	free(end);
}

void file_ends_init(struct file_ends *ends)
{
	pthread_mutex_init(&ends->lock, NULL);
	TAILQ_INIT(&ends->list);
}

void file_ends_deinit(struct file_ends *ends)
{
	while (ends->size)
		forget_oldest(ends);
}

static int compare_cpus(const void *key, const void *element)
{
	return (int)(*(const uint32_t *)key - ((const struct position *)element)->cpu);
}

static const struct position *find_cpu(const struct file_end *end, uint32_t cpu)
{
	return bsearch(&cpu, end->cpus, end->count, sizeof(*end->cpus), compare_cpus);
}

static void mark_used(struct file_ends *ends, struct file_end *end)
{
	TAILQ_REMOVE(&ends->list, end, link);
	TAILQ_INSERT_HEAD(&ends->list, end, link);
}

/* How many of @cpus @end has, or -1 if it has another number for any. */
static ssize_t count_agreeing(const struct file_end *end, const struct position *cpus, size_t count)
{
	ssize_t agreeing = 0;

	for (size_t i = 0; i < count; i++) {
		const struct position *known = find_cpu(end, cpus[i].cpu);

		if (known && known->seq != cpus[i].seq)
			return -1;
		agreeing += known != NULL;
	}
	return agreeing;
}

int file_ends_add(struct file_ends *ends, struct token *last, bool needs_tag,
		  const struct position *cpus, size_t count)
{
	struct file_end *end;

	guard(&ends->lock);
	LIST_FOREACH(end, bucket_of(ends, last->position), bucket_link) {
		ssize_t agreeing;

		if (position_compare(end->last, last->position))
			continue;
		agreeing = count_agreeing(end, cpus, count);
		needs_tag |= agreeing < 0 && !end->tag;
		if (agreeing == (ssize_t)count && end->count == count && (end->tag || !needs_tag))
			break;
	}
	if (!end) {
		end = malloc(size_for(count));
		if (!end)
			return -ENOMEM;
		*end = (struct file_end){ .last = last->position, .count = count };
		memcpy(end->cpus, cpus, count * sizeof(*cpus));
		if (needs_tag)
			end->tag = ends->last_tag = ends->last_tag % UINT32_MAX + 1;
		while (ends->size + size_for(count) > FILE_ENDS_MAX_SIZE)
			forget_oldest(ends);
		ends->size += size_for(count);
		TAILQ_INSERT_HEAD(&ends->list, end, link);
		LIST_INSERT_HEAD(bucket_of(ends, last->position), end, bucket_link);
	}
	mark_used(ends, end);
	last->tag = end->tag;
	return 0;
}

bool file_ends_find(struct file_ends *ends, const struct token *last, uint32_t cpu,
		    struct position *ret)
{
	struct file_end *end;

	guard(&ends->lock);
	LIST_FOREACH(end, bucket_of(ends, last->position), bucket_link) {
		const struct position *known;

		if (end->tag != last->tag || position_compare(end->last, last->position))
			continue;
		known = find_cpu(end, cpu);
		if (known) {
			*ret = *known;
			mark_used(ends, end);
			return true;
		}
	}
	return false;
}
