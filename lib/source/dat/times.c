// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/dat/times.h"

#include "base/cpu_set.h"

#define INTERPOLATES 1
#define MAX_SHIFTS (4 * MIB)

void dat_times_deinit(struct dat_times *times)
{
	array_deinit(&times->shifts);
}

static int compare_shifts(const void *left, const void *right)
{
	const struct time_shift *a = left, *b = right;

	return a->cpu != b->cpu ? (int)a->cpu - (int)b->cpu :
				  (a->time > b->time) - (a->time < b->time);
}

/* A count, and then that many times, offsets and scalings, each in a row. */
static void read_cpu(struct dat_times *times, uint32_t cpu, struct input *option)
{
	uint64_t count = input_integer(option, 4);
	struct input moments = input_take(option, 8 * count),
		     offsets = input_take(option, 8 * count);
	struct input scalings = input_take(option, 8 * count);

	if (times->shifts.count + count > MAX_SHIFTS)
		input_fail(option, "it has over four million samples of its host's clock");
	if (!option->fault && !array_reserve(&times->shifts, count))
		input_fail(option, "out of memory");
	while (!option->fault && count--)
		array_put(&times->shifts, (struct time_shift){ cpu, input_integer(&moments, 8),
							       input_integer(&offsets, 8),
							       input_integer(&scalings, 8), 0 });
}

void dat_times_read_shifts(struct dat_times *times, struct input *option)
{
	uint32_t cpu_count;

	times->shifts.count = 0;
	input_integer(option, 8); /* which trace is the host's */
	times->interpolates = input_integer(option, 4) & INTERPOLATES;
	cpu_count = input_integer(option, 4);
	for (uint32_t cpu = 0; cpu < MIN(cpu_count, MAX_CPUS) && !option->fault; cpu++)
		read_cpu(times, cpu, option);
	/* Older files end here. */
	array_for_each(shift, &times->shifts)
		if (option->at < option->end)
			shift->fraction_bits = input_integer(option, 8) % 64;
	if (option->fault)
		times->shifts.count = 0;
	if (times->shifts.count)
		qsort(times->shifts.items, times->shifts.count, sizeof(struct time_shift),
		      compare_shifts);
}

void dat_times_read_scale(struct dat_times *times, struct input *option)
{
	times->tsc_multiplier = input_integer(option, 4);
	times->tsc_shift = input_integer(option, 4);
	if (option->fault || times->tsc_shift > 32)
		times->tsc_multiplier = 0;
}

/* How many shifts come before @time on @cpu, or at it. */
static size_t rank(const struct dat_times *times, uint32_t cpu, uint64_t time)
{
	const struct time_shift key = { .cpu = cpu, .time = time };
	size_t low = 0, high = times->shifts.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare_shifts(&times->shifts.items[middle], &key) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/*
 * Interpolates between the samples, or extrapolates from the nearest two. It rounds as trace-cmd
 * does.
 */
static uint64_t drift(const struct time_shift *pair, uint64_t time)
{
	int64_t width = (int64_t)(pair[1].time - pair[0].time), product;
	int64_t run = (int64_t)(time - pair[0].time),
		rise = (int64_t)(pair[1].offset - pair[0].offset);
	double estimate;

	if (width <= 0)
		return 0;
	if (!__builtin_mul_overflow(run, rise, &product) &&
	    !__builtin_add_overflow(product, width / 2, &product))
		return product / width;
	estimate = (double)run * (double)rise / (double)width;
	return estimate > -0x1p62 && estimate < 0x1p62 ? (int64_t)estimate : 0;
}

static uint64_t shift_to_host(const struct dat_times *times, uint32_t cpu, uint64_t time)
{
	size_t first = cpu ? rank(times, cpu - 1, UINT64_MAX) : 0,
	       end = rank(times, cpu, UINT64_MAX);
	const struct time_shift *pair;

	if (end - first < 2)
		return first == end ? time : time + times->shifts.items[first].offset;
	pair = &times->shifts.items[MIN(MAX(rank(times, cpu, time), first + 1), end - 1) - 1];
	return (time * pair->scaling >> pair->fraction_bits) + pair->offset +
	       (times->interpolates ? drift(pair, time) : 0);
}

uint64_t dat_times_adjust(const void *context, uint32_t cpu, uint64_t time)
{
	const struct dat_times *times = context;
	uint64_t multiplier = times->tsc_multiplier;

	if (times->shifts.count)
		time = shift_to_host(times, cpu, time);
	if (multiplier)
		time = ((time >> 32) * multiplier << (32 - times->tsc_shift)) +
		       ((uint32_t)time * multiplier >> times->tsc_shift);
	return time + times->offset;
}
