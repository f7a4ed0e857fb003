// SPDX-License-Identifier: LGPL-2.1-or-later
/* Opens the counters: one for each CPU, and unless the machine is sampled, for each thread. */
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "base/file.h"
#include "base/process.h"
#include "source/sampling/internal.h"

#define EVERY_TASK (-1)
#define ANY_CPU (-1)

/* A further round is only for the children that a task had before the last round reached it. */
#define MAX_ROUNDS 8
#define THREADS_BETWEEN_DRAINS 16
#define MAX_FIRST_WRITERS 4096
#define ONLINE_INTERVAL (250 * MSEC)

/* Refusals. */

static const char *read_sysctl(const char *name, struct buf *text)
{
	auto_close int dir = open("/proc/sys/kernel", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (dir < 0 || file_read(dir, name, KIB, text))
		return "unknown";
	text->data[strcspn(text->data, "\n")] = '\0';
	return text->data;
}

static int explain_descriptors(struct error *error)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	return fail(
		error, -EMFILE,
		"sampling takes two descriptors for each thread on each CPU, and only %llu may be open: raise ulimit -n, or sample every task and pick these by filter=",
		(unsigned long long)limit.rlim_cur);
}

int explain_refusal(const struct counter *counter, int err, struct error *error)
{
	const struct perf_event_attr *attr = counter ? &counter->attr : NULL;
	bool is_hardware = attr && attr->type == PERF_TYPE_HARDWARE;
	auto_buf struct buf text = { 0 };

	if (err == -EACCES || err == -EPERM)
		return fail(
			error, err,
			"the kernel refuses to sample, and kernel.perf_event_paranoid is %s: without root, your own tasks need 2 or less and the machine 0, and a container must allow perf_event_open",
			read_sysctl("perf_event_paranoid", &text));
	if (err == -EMFILE)
		return explain_descriptors(error);
	if (err == -ENOSYS)
		return fail(error, -EINVAL, "this kernel has no perf events, so it cannot sample");
	if (is_hardware && (err == -ENOENT || err == -EOPNOTSUPP || err == -ENODEV))
		return fail(
			error, -EINVAL,
			"this machine has no hardware counter that can sample %s, as is usual in a virtual machine: write sample=%llu, which uses a timer",
			counter->name, (unsigned long long)attr->sample_freq);
	if (err == -EINVAL && attr && attr->freq &&
	    attr->sample_freq >
		    strtoull(read_sysctl("perf_event_max_sample_rate", &text), NULL, 10))
		return fail(
			error, err,
			"%s cannot be sampled more often than kernel.perf_event_max_sample_rate, which is %s",
			counter->name, buf_string(&text) ?: "unknown");
	if (err == -EINVAL && is_hardware &&
	    (attr->clockid == CLOCK_BOOTTIME || attr->clockid == CLOCK_TAI))
		return fail(error, err,
			    "%s cannot be timed by that clock: leave out clock=", counter->name);
	return fail_errno(error, err, "cannot sample %s", counter ? counter->name : "anything");
}

/* Counters. */

/* It changes @attr to what the kernel allows, so the next call need not find out again. */
static int open_allowed(struct perf_event_attr *attr, pid_t pid, int cpu)
{
	int fd = perf_event_open(attr, pid, cpu);

	if (fd == -EINVAL && attr->read_format) {
		attr->read_format = 0;
		fd = perf_event_open(attr, pid, cpu);
	}
	if (fd != -EACCES || attr->exclude_kernel || attr->type == PERF_TYPE_TRACEPOINT)
		return fd;
	attr->exclude_kernel = attr->exclude_hv = attr->exclude_callchain_kernel = true;
	return perf_event_open(attr, pid, cpu);
}

int sampler_check(const struct counter *counter, struct error *error)
{
	struct perf_event_attr attr = counter->attr;
	auto_close int fd = -1;

	attr.disabled = true;
	fd = open_allowed(&attr, 0, ANY_CPU);
	return fd < 0 ? explain_refusal(counter, fd, error) : 0;
}

static int open_counter(struct sampler *sampler, struct counter *counter, struct lane *lane,
			pid_t pid)
{
	auto_close int fd = open_allowed(&counter->attr, pid, (int)lane->ring.cpu);

	if (fd < 0)
		return fd;
	if (lane->channel->consumer && counter->attr.exclude_kernel)
		sampler->lacks_kernel = true;
	if (counter->filter && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, counter->filter))
		return last_errno();
	return perf_ring_add_writer(&lane->ring, take_fd(&fd));
}

/* A task that has gone is no failure, and nor is a CPU that is offline. */
static int attach_lane(struct sampler *sampler, struct lane *lane, pid_t pid, struct error *error)
{
	size_t count = lane->ring.writers.count;

	array_for_each(counter, &lane->channel->counters) {
		int err = open_counter(sampler, counter, lane, pid);

		/* lane_is_echo() counts on whole sets. */
		if (err)
			perf_ring_close_writers(&lane->ring, count);
		if (err == -ESRCH ||
		    (err == -ENODEV && !cpu_set_has(&sampler->online, lane->ring.cpu)))
			return 0;
		if (err)
			return explain_refusal(counter, err, error);
	}
	return 0;
}

static int attach_channel(struct sampler *sampler, struct open_channel *channel, pid_t pid,
			  struct error *error)
{
	array_for_each(lane, &channel->lanes) {
		int err = attach_lane(sampler, lane, pid, error);

		if (err)
			return err;
	}
	return 0;
}

/* Tasks. */

/* Any thread can change the mappings of a sampled one, so the side-band needs all its siblings. */
static int list_threads(const struct open_channel *channel, const struct sampled_tasks *tasks,
			struct pid_list *threads)
{
	auto_array struct pid_list named = { 0 };
	int err;

	if (channel->consumer || tasks->has_descendants)
		return tasks->list(tasks->context, threads);
	err = tasks->list(tasks->context, &named);
	array_for_each(pid, &named)
		if (!is_shortage(err) && *pid > 0 && !pid_list_has(threads, *pid))
			err = process_list_threads(*pid, threads);
	return is_shortage(err) ? err : 0;
}

/* Returns how many threads were not in @attached yet. */
static int attach_round(struct sampler *sampler, struct open_channel *channel,
			const struct sampled_tasks *tasks, struct pid_set *attached,
			struct error *error)
{
	auto_array struct pid_list threads = { 0 };
	int count = 0, err = list_threads(channel, tasks, &threads);

	if (err)
		return fail_errno(error, err, "cannot list the tasks to sample");
	array_for_each(pid, &threads) {
		pid_t local = pid_to_local(*pid);

		if (local <= 0 || pid_set_has(attached, *pid))
			continue;
		pid_set_put(attached, *pid, true);
		err = attach_channel(sampler, channel, local, error);
		if (err)
			return err;
		if (++count % THREADS_BETWEEN_DRAINS == 0)
			sampler_drain_locked(sampler);
	}
	return count;
}

/*
 * Nothing says whether a task that is born meanwhile has inherited its parent's counters. So it
 * gets its own in the next round, and if it then has two, lane_is_echo() drops what the second
 * writes.
 */
static int attach_threads(struct sampler *sampler, struct open_channel *channel,
			  const struct sampled_tasks *tasks, struct error *error)
{
	auto_free struct pid_set *attached = calloc(1, sizeof(*attached));
	int count;

	if (!attached)
		return fail_no_memory(error);
	array_for_each(counter, &channel->counters)
		counter->attr.inherit = tasks->has_descendants || !channel->consumer;
	count = attach_round(sampler, channel, tasks, attached, error);
	for (int round = 1; count > 0 && round < MAX_ROUNDS; round++) {
		channel->has_echoes = true;
		count = attach_round(sampler, channel, tasks, attached, error);
		channel->has_echoes = count || round > 1;
	}
	return MIN(count, 0);
}

/* A task may run and exit between two drains, and /proc would then have nothing. */
static int meet_threads(struct sampler *sampler, const struct sampled_tasks *tasks,
			struct error *error)
{
	auto_array struct pid_list threads = { 0 };
	int err = tasks->list ? tasks->list(tasks->context, &threads) : process_list_all(&threads);
	int32_t tgid = 0;

	if (err)
		return fail_errno(error, err, "cannot list the tasks to sample");
	array_for_each(pid, &threads) {
		tgid = process_of_thread(*pid, tgid);
		if (!tgid)
			continue;
		sampler_drain_locked(sampler);
		processes_meet(sampler->processes, pid_to_local(tgid), pid_to_local(*pid));
	}
	return 0;
}

int attach_tasks(struct sampler *sampler, const struct sampled_tasks *tasks, struct error *error)
{
	int err = read_cpus("online", &sampler->online);

	if (err)
		return fail_errno(error, err, "cannot list the CPUs in /sys");
	array_for_each(channel, &sampler->channels) {
		err = tasks->list ? attach_threads(sampler, channel, tasks, error) :
				    attach_channel(sampler, channel, EVERY_TASK, error);
		if (!err && !channel->consumer) {
			/* Until now, a thread may have changed its process's mappings unseen. */
			sampler_drain_locked(sampler);
			processes_forget_mappings(sampler->processes);
			err = meet_threads(sampler, tasks, error);
		}
		if (err)
			return err;
	}
	sampler->is_of_machine = !tasks->list;
	return 0;
}

/* CPUs that come and go. */

static void attach_again(struct sampler *sampler, struct lane *lane)
{
	struct error error;

	perf_ring_close_writers(&lane->ring, 0);
	if (attach_lane(sampler, lane, EVERY_TASK, &error))
		error_log_add(sampler->log, "cpu%u: %s", lane->ring.cpu, error.message);
	lane_tell_loss(lane, (struct gap){ LOST_UNKNOWN, .cause = LOSS_SAMPLES },
		       sampler_now(sampler));
}

/* A CPU can go and come back between two looks at /sys, as all but one do in a suspend. */
static bool has_stopped(struct lane *side_band)
{
	uint64_t before = side_band->time_enabled;

	side_band->time_enabled = perf_ring_time_enabled(&side_band->ring);
	return side_band->time_enabled == before;
}

bool attach_new_cpus(struct sampler *sampler)
{
	uint64_t now = monotonic_now();
	struct cpu_set back = { 0 };

	if (!sampler->is_of_machine || now - sampler->online_at < ONLINE_INTERVAL ||
	    read_cpus("online", &sampler->online))
		return false;
	sampler->online_at = now;
	array_for_each(lane, &side_band_of(sampler)->lanes)
		if (has_stopped(lane) && cpu_set_has(&sampler->online, lane->ring.cpu))
			cpu_set_add(&back, lane->ring.cpu);
	array_for_each(channel, &sampler->channels)
		array_for_each(lane, &channel->lanes)
			if (cpu_set_has(&back, lane->ring.cpu))
				attach_again(sampler, lane);
	return cpu_set_count(&back);
}

/* Echoes. */

/* The first of a channel's sets of counters to write for a task on one CPU. */
struct first_writer {
	struct hash_link link;
	int32_t pid;
	size_t set;
};

bool lane_is_echo(struct lane *lane, const struct ring_record *record)
{
	struct first_writer *first;
	size_t set;

	if (!lane->channel->has_echoes)
		return false;
	set = perf_ring_find_writer(&lane->ring, record->id) / lane->channel->counters.count;
	first = hash_map_find(&lane->first_writers, &record->pid, sizeof(record->pid));
	if (first)
		return first->set != set;
	if (hash_map_count(&lane->first_writers) == MAX_FIRST_WRITERS)
		hash_map_clear(&lane->first_writers, free);
	first = malloc(sizeof(*first));
	if (!first)
		return false;
	*first = (struct first_writer){ .pid = record->pid, .set = set };
	if (hash_map_add(&lane->first_writers, &first->link, &first->pid, sizeof(first->pid)))
		free(first);
	return false;
}

static void forget_first_writer(struct lane *lane, int32_t pid)
{
	struct first_writer *first = hash_map_find(&lane->first_writers, &pid, sizeof(pid));

	if (!pid)
		hash_map_clear(&lane->first_writers, free);
	if (!pid || !first)
		return;
	hash_map_remove(&lane->first_writers, &first->link);
	free(first);
}

void forget_echoes(struct sampler *sampler, int32_t pid)
{
	array_for_each(channel, &sampler->channels)
		for (size_t i = 0; (!pid || channel->has_echoes) && i < channel->lanes.count; i++)
			forget_first_writer(&channel->lanes.items[i], pid);
}
