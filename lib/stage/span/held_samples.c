// SPDX-License-Identifier: LGPL-2.1-or-later
#include "stage/span/held_samples.h"

int held_samples_init(struct held_samples *held, uint32_t cpu_count)
{
	*held = (struct held_samples){ .cpus = calloc(cpu_count + 1, sizeof(*held->cpus)) };
	if (!held->cpus)
		return -ENOMEM;
	held->cpu_count = cpu_count;
	return 0;
}

void held_samples_deinit(struct held_samples *held)
{
	for (uint32_t cpu = 0; cpu < held->cpu_count; cpu++) {
		held_samples_drop(held, cpu, 0, held->cpus[cpu].count);
		array_deinit(&held->cpus[cpu]);
	}
	free(held->cpus);
}

static size_t size_of(const struct record stacks[2])
{
	return sizeof(struct held_sample) + kept_stacks_size(stacks);
}

static void release(struct held_samples *held, struct cpu_samples *samples, size_t index)
{
	struct kept_stacks *stacks = samples->items[index].stacks;

	samples->size -= size_of(stacks->records);
	held->size -= size_of(stacks->records);
	free(stacks);
}

static void halve_largest(struct held_samples *held)
{
	struct cpu_samples *samples = held->cpus;

	for (uint32_t cpu = 1; cpu < held->cpu_count; cpu++)
		if (held->cpus[cpu].size > samples->size)
			samples = &held->cpus[cpu];
	for (size_t i = 0; i < samples->count; i++)
		if (i % 2)
			samples->items[i / 2] = samples->items[i];
		else
			release(held, samples, i);
	samples->count /= 2;
	samples->halvings = samples->count ? samples->halvings + 1 : 0;
	samples->offered = 0;
}

int held_samples_add(struct held_samples *held, uint32_t cpu, struct held_sample sample,
		     const struct record stacks[2])
{
	struct cpu_samples *samples = &held->cpus[cpu];

	if (++samples->offered >> MIN(samples->halvings, 32) == 0)
		return 0;
	samples->offered = 0;
	/* A damaged trace's time can step back. */
	if (samples->count && sample.time <= array_last(samples)->time)
		return 0;
	sample.stacks = array_reserve(samples, 1) ? malloc(kept_stacks_size(stacks)) : NULL;
	if (!sample.stacks)
		return -ENOMEM;
	kept_stacks_fill(sample.stacks, stacks);
	array_put(samples, sample);
	samples->size += size_of(stacks);
	held->size += size_of(stacks);
	while (held->size > HELD_SAMPLES_MAX_SIZE)
		halve_largest(held);
	return 0;
}

size_t held_samples_count(const struct held_samples *held, uint32_t cpu, uint64_t time)
{
	const struct cpu_samples *samples = &held->cpus[cpu];
	size_t count = 0;

	while (count < samples->count && samples->items[count].time <= time)
		count++;
	return count;
}

void held_samples_drop(struct held_samples *held, uint32_t cpu, size_t first, size_t end)
{
	struct cpu_samples *samples = &held->cpus[cpu];

	if (first >= end)
		return;
	for (size_t i = first; i < end; i++)
		release(held, samples, i);
	memmove(samples->items + first, samples->items + end,
		(samples->count - end) * sizeof(*samples->items));
	samples->count -= end - first;
	if (!samples->count)
		samples->halvings = 0;
}
