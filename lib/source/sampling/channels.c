// SPDX-License-Identifier: LGPL-2.1-or-later
/* What the kernel is asked to write for each channel, and the rings that it writes to. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/epoll.h>

#include "base/file.h"
#include "program/unwind.h"
#include "source/sampling/internal.h"

/* This holds the records of several hundred programs. */
#define SIDE_BAND_RING_SIZE (512 * KIB)
#define LEAST_RING_SIZE (64 * KIB)
#define MAX_TOTAL_SIZE (256 * MIB)

/* Room for a mapping's path, or for a sample's call chain and a tracepoint's record. */
#define VARIABLE_PART_SIZE (12 * KIB)

int read_cpus(const char *which, struct cpu_set *ret)
{
	auto_buf struct buf text = { 0 };
	auto_close int fd = -1;
	char path[64];
	int err;

	snprintf(path, sizeof(path), "/sys/devices/system/cpu/%s", which);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	err = fd < 0 ? last_errno() : file_read_fd(fd, 64 * KIB, &text);
	if (err)
		return err;
	text.data[strcspn(text.data, "\n")] = '\0';
	return cpu_set_parse(text.data, ret) ? 0 : -EINVAL;
}

static void ask_for_stacks(struct perf_event_attr *attr, const struct channel *channel)
{
	bool copies = channel->stacks & STACK_USER && unwind_register_mask();

	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr->exclude_callchain_kernel = !(channel->stacks & STACK_KERNEL);
	attr->exclude_callchain_user = copies || !(channel->stacks & STACK_USER);
	if (!copies)
		return;
	attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->sample_regs_user = unwind_register_mask();
	attr->sample_stack_user = channel->copy_size;
}

static bool add_counter(struct sampler *sampler, struct open_channel *open,
			const struct channel *channel, struct counter counter)
{
	struct perf_event_attr *attr = &counter.attr;

	counter.name = arena_copy(&sampler->strings, counter.name, strlen(counter.name));
	if (counter.filter)
		counter.filter =
			arena_copy(&sampler->strings, counter.filter, strlen(counter.filter));
	attr->size = sizeof(*attr);
	attr->sample_type |= RING_SAMPLE_TYPE;
	attr->sample_id_all = true;
	attr->use_clockid = sampler->clockid != PERF_NO_CLOCKID;
	attr->clockid = MAX(sampler->clockid, 0);
	if (channel->consumer) {
		attr->sample_type |= PERF_SAMPLE_PERIOD;
		attr->read_format = PERF_READS_LOST;
		ask_for_stacks(attr, channel);
	} else {
		attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
	}
	return !sampler->strings.failed && array_add(&open->counters, counter);
}

static bool learn_layout(struct open_channel *open)
{
	struct perf_event_attr *attr = &open->counters.items->attr;
	struct buf bytes = { .data = (char *)attr, .len = sizeof(*attr) };
	struct input input = { .memory = &bytes, .abi = HOST_BYTE_ORDER, .end = sizeof(*attr) };

	perf_events_add(&open->layout, &input);
	open->largest_record = VARIABLE_PART_SIZE + attr->sample_stack_user;
	return !input.fault;
}

static bool add_channel(struct sampler *sampler, const struct channel *channel,
			const struct cpu_set *present)
{
	struct open_channel *open;

	if (!channel->counter_count)
		return true;
	array_put(&sampler->channels, (struct open_channel){ .consumer = channel->consumer });
	open = array_last(&sampler->channels);
	for (size_t i = 0; i < channel->counter_count; i++)
		if (!add_counter(sampler, open, channel, channel->counters[i]))
			return false;
	if (!learn_layout(open))
		return false;
	for (open->ring_size = LEAST_RING_SIZE;
	     open->ring_size < channel->ring_size && open->ring_size < MAX_TOTAL_SIZE;)
		open->ring_size *= 2;
	for_each_cpu(cpu, present) {
		if (channel->cpus && !cpu_set_has(channel->cpus, cpu))
			continue;
		if (!array_add(&open->lanes, (struct lane){ { -1, .cpu = cpu }, .channel = open }))
			return false;
	}
	return array_reserve(&sampler->heap, sampler->heap.capacity + open->lanes.count);
}

/* Returns false if none can be any smaller. */
static bool halve_rings(struct sampler *sampler)
{
	bool has_halved = false;

	array_for_each(channel, &sampler->channels) {
		if (channel->ring_size / 2 < MAX(LEAST_RING_SIZE, 2 * channel->largest_record))
			continue;
		channel->ring_size /= 2;
		has_halved = true;
	}
	return has_halved;
}

static uint64_t total_size(const struct sampler *sampler)
{
	uint64_t size = 0;

	array_for_each(channel, &sampler->channels)
		size += (uint64_t)channel->ring_size * channel->lanes.count;
	return size;
}

static void close_rings(struct sampler *sampler)
{
	array_for_each(channel, &sampler->channels)
		array_for_each(lane, &channel->lanes)
			perf_ring_close(&lane->ring);
}

static int open_rings(struct sampler *sampler)
{
	struct epoll_event event = { .events = EPOLLIN };

	array_for_each(channel, &sampler->channels) {
		array_for_each(lane, &channel->lanes) {
			int err = perf_ring_open(&lane->ring, channel->ring_size, sampler->clockid);

			if (err)
				return err;
			if (epoll_ctl(sampler->poll_fd, EPOLL_CTL_ADD, lane->ring.fd, &event))
				return last_errno();
		}
	}
	return 0;
}

/* All are halved together, or the first CPUs would use up what the user may lock. */
static int open_largest_rings(struct sampler *sampler, struct error *error)
{
	int err;

	while (total_size(sampler) > MAX_TOTAL_SIZE && halve_rings(sampler))
		continue;
	while (((err = open_rings(sampler)) == -EPERM || err == -ENOMEM) && halve_rings(sampler))
		close_rings(sampler);
	if (err == -EPERM)
		return fail(
			error, err,
			"cannot lock %zu KiB for the rings of samples: raise ulimit -l, or the sysctl kernel.perf_event_mlock_kb",
			(size_t)(total_size(sampler) / KIB));
	return err ? explain_refusal(NULL, err, error) : 0;
}

/* A CPU that is offline gets rings too, since a task's counters work there once it is back. */
int channels_open(struct sampler *sampler, const struct sampler_request *request,
		  struct error *error)
{
	/* With build_id, some kernels change the records of other profilers too. */
	static const struct counter tasks_and_maps = { "mappings",
						       .attr = { .type = PERF_TYPE_SOFTWARE,
								 .config = PERF_COUNT_SW_DUMMY,
								 .exclude_kernel = true,
								 .mmap = true,
								 .mmap2 = true,
								 .comm = true,
								 .comm_exec = true,
								 .task = true } };
	struct counter counters[2] = { tasks_and_maps };
	struct channel side_band = { counters, 1, .ring_size = SIDE_BAND_RING_SIZE };
	struct cpu_set present;
	int err = read_cpus("present", &present);

	if (err)
		return fail_errno(error, err, "cannot list the CPUs in /sys");
	if (sampler_counts_births(sampler, &counters[1])) {
		counters[0].attr.sample_type = counters[1].attr.sample_type;
		side_band.counter_count++;
	}
	if (!array_reserve(&sampler->channels, 1 + request->channel_count) ||
	    !add_channel(sampler, &side_band, &present))
		return fail_no_memory(error);
	for (size_t i = 0; i < request->channel_count; i++)
		if (!add_channel(sampler, &request->channels[i], &present))
			return fail_no_memory(error);
	return open_largest_rings(sampler, error);
}

void channels_close(struct sampler *sampler)
{
	forget_echoes(sampler, 0);
	close_rings(sampler);
	array_for_each(channel, &sampler->channels) {
		perf_events_deinit(&channel->layout);
		array_deinit(&channel->counters);
		array_deinit(&channel->lanes);
	}
	array_deinit(&sampler->channels);
	array_deinit(&sampler->heap);
}
