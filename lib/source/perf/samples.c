// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/perf/samples.h"

#include "base/file.h"
#include "decode/sample.h"

/* Past these, a sample does without its deferred chain, and a counter's last value is forgotten. */
#define MAX_WAITING_SIZE (64 * MIB)
#define MAX_READINGS (1U << 20)

/* The last value of a counter that samples read. If it is inherited, each task has its own. */
struct reading {
	struct hash_link link;
	struct reading_key {
		uint64_t id;
		int64_t pid;
	} key;
	uint64_t value;
};

/* The samples of a task in the kernel, whose user chain is recorded as it leaves. */
struct waiting_task {
	struct hash_link link;
	int32_t pid;
	uint64_t cookie;
	struct buf sorted;
};

static int put(struct perf_samples *samples, uint32_t cpu, const struct sorted_sample *sorted,
	       struct bytes content)
{
	if (samples->held)
		return sorted_list_add(samples->held, cpu, sorted, content);
	return sorter_add(samples->out, cpu, sorted, (struct bytes){ 0 }, content);
}

/* Makes room for a record of at most @size bytes in the event, after its size. */
static uint8_t *begin_record(struct perf_samples *samples, size_t size)
{
	char *room = buf_reserve(&samples->event, sizeof(uint32_t) + ROUND_UP(size, 4));

	return room ? (uint8_t *)room + sizeof(uint32_t) : NULL;
}

static void end_record(struct perf_samples *samples, uint32_t size)
{
	struct buf *event = &samples->event;
	uint32_t padded = ROUND_UP(size, 4);

	memcpy(event->data + event->len, &padded, sizeof(padded));
	event->len += sizeof(padded) + size;
	buf_fill(event, 0, padded - size);
}

/* Adds @record, with the stacks that were last found. */
static int add_event(struct perf_samples *samples, uint32_t cpu, const struct sorted_sample *sample,
		     struct bytes record, struct stack_ids ids)
{
	__auto_type write_user = ids.is_plain ? plain_user_stack_write : user_stack_write;
	const struct perf_stacks *stacks = &samples->stacks;
	uint8_t *to;

	buf_clear(&samples->event);
	if ((to = begin_record(samples, record.len))) {
		memcpy(to, record.data, record.len);
		end_record(samples, record.len);
	}
	if (stacks->kernel.count && (to = begin_record(samples, STACK_RECORD_MAX_SIZE)))
		end_record(samples,
			   kernel_stack_write(samples->stacks.abi, ids.kernel, record.data,
					      stacks->kernel.addresses, stacks->kernel.count, to));
	if (stacks->user.depth && (to = begin_record(samples, STACK_RECORD_MAX_SIZE)))
		end_record(samples, write_user(samples->stacks.abi, ids.user, record.data,
					       sample->tgid, &stacks->user, to));
	if (samples->event.failed)
		return -ENOMEM;
	return put(samples, cpu,
		   &(struct sorted_sample){ sample->time, sample->pid, sample->tgid,
					    .kind = SORTED_STACKED },
		   (struct bytes){ (uint8_t *)samples->event.data, samples->event.len });
}

static int add_sample(struct perf_samples *samples, const struct sorted_sample *sorted,
		      const struct perf_sample *sample, const struct perf_event *event,
		      uint64_t period)
{
	int32_t pid = perf_switches_kernel_pid(&samples->contents->switches, sorted->pid);
	uint8_t record[SAMPLE_RECORD_SIZE];

	sample_write(samples->stacks.abi, event->sample_id, pid < 0 ? sorted->pid : pid,
		     perf_sample_ip(sample, samples->stacks.abi), period, record);
	return add_event(samples, sample->origin.cpu, sorted,
			 (struct bytes){ record, sizeof(record) }, samples->types->of_counters);
}

/* Replaces @counter's value with how far it has come since it was last read. */
static int take_reading(struct perf_samples *samples, const struct perf_origin *origin,
			struct perf_counter *counter)
{
	struct reading_key key = { counter->id, origin->event->is_inherited ? origin->pid : 0 };
	struct reading *reading = hash_map_find(&samples->readings, &key, sizeof(key));
	uint64_t value = counter->value;

	if (reading) {
		/* A value that falls is of another task with the same pid. */
		counter->value -= reading->value <= value ? reading->value : 0;
		reading->value = value;
		return 0;
	}
	if (hash_map_count(&samples->readings) == MAX_READINGS) {
		reading = hash_map_oldest(&samples->readings);
		hash_map_remove(&samples->readings, &reading->link);
		free(reading);
	}
	reading = malloc(sizeof(*reading));
	if (!reading)
		return -ENOMEM;
	*reading = (struct reading){ .key = key, .value = value };
	if (!hash_map_add(&samples->readings, &reading->link, &reading->key, sizeof(key)))
		return 0;
	free(reading);
	return -ENOMEM;
}

/* As in perf, a sample that reads its group stands for one of each counter that has moved. */
static int add_counters(struct perf_samples *samples, const struct sorted_sample *sorted,
			const struct perf_sample *sample)
{
	struct perf_events *events = &samples->events;
	struct perf_counter counter;
	size_t index = 0;
	int err = 0;

	for (; !err && perf_sample_counter(sample, samples->stacks.abi, index, &counter); index++) {
		const struct perf_event *event = perf_events_counted(events, counter.id);

		if (!event || !event->has_samples)
			continue;
		err = take_reading(samples, &sample->origin, &counter);
		if (!err && counter.value)
			err = add_sample(samples, sorted, sample, event, counter.value);
	}
	if (index || perf_sample_has_record(sample))
		return err;
	return add_sample(samples, sorted, sample, sample->origin.event,
			  perf_sample_period(sample, samples->stacks.abi));
}

/* False if the file has changed since it was sorted. */
static bool read_sample(struct perf_samples *samples, const struct sorted_sample *sorted,
			struct perf_event_header *header, struct perf_sample *ret)
{
	struct bytes body = sorted_record(sorted, header);
	uint64_t offset;

	if (sorted->kind == SORTED_PLACE) {
		memcpy(&offset, body.data, sizeof(offset));
		if (file_read_at(samples->fd, samples->body, body.len, offset) != (ssize_t)body.len)
			return false;
		body.data = samples->body;
	}
	if (!perf_parse_sample(&samples->events, samples->stacks.abi, body, ret))
		return false;
	if (perf_sample_has_record(ret) ? ret->raw.len < RECORD_HEADER_SIZE ||
						  ret->raw.len > samples->contents->largest_record :
					  !ret->origin.event->has_samples)
		return false;
	return ret->origin.cpu < MAX_CPUS && samples->contents->sorter.cpus[ret->origin.cpu] &&
	       ret->origin.pid == sorted->pid && ret->origin.tgid == sorted->tgid;
}

static int add_damage(struct perf_samples *samples, uint32_t cpu, uint64_t time)
{
	struct gap gap = { 1, .cause = LOSS_DAMAGED };
	struct sorted_sample sorted = { time, GAP_FOR_SAMPLES, .kind = SORTED_GAP };
	struct bytes content = { (const uint8_t *)&gap, sizeof(gap) };
	int err = put(samples, cpu, &sorted, content);

	if (err || !samples->contents->events.has_switch_records)
		return err;
	sorted.pid = GAP_FOR_SWITCHES;
	return put(samples, cpu, &sorted, content);
}

static int wait_for_chain(struct perf_samples *samples, const struct sorted_sample *sorted);

/* NOLINTNEXTLINE(misc-no-recursion): one that has its @late_chain waits for nothing */
static int take_sample(struct perf_samples *samples, uint32_t cpu,
		       const struct sorted_sample *sorted, const struct bytes *late_chain)
{
	struct perf_event_header header;
	struct perf_sample sample;
	int err = 0;

	if (!read_sample(samples, sorted, &header, &sample) ||
	    !perf_stacks_find(&samples->stacks, &sample,
			      header.misc & PERF_RECORD_MISC_CPUMODE_MASK, late_chain))
		return add_damage(samples, cpu, sorted->time);
	if (samples->stacks.cookie && samples->contents->has_deferred_chains && !late_chain &&
	    samples->waiting_size < MAX_WAITING_SIZE)
		return wait_for_chain(samples, sorted);
	if (perf_sample_has_record(&sample))
		err = add_event(samples, sample.origin.cpu, sorted, sample.raw,
				samples->types->of_tracepoints);
	return err ?: add_counters(samples, sorted, &sample);
}

/* Deferred chains. */

static void destroy_waiting(void *item)
{
	struct waiting_task *task = item;

	buf_deinit(&task->sorted);
	free(task);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int end_wait(struct perf_samples *samples, struct waiting_task *task, struct bytes chain)
{
	int err = 0;

	for_each_sorted(sorted, &task->sorted)
		err = err ?: take_sample(samples, 0, sorted, &chain);
	samples->waiting_size -= task->sorted.len;
	hash_map_remove(&samples->waiting, &task->link);
	destroy_waiting(task);
	return err;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int wait_for_chain(struct perf_samples *samples, const struct sorted_sample *sorted)
{
	uint64_t cookie = samples->stacks.cookie;
	int32_t pid = sorted->pid;
	struct waiting_task *task = hash_map_find(&samples->waiting, &pid, sizeof(pid));

	if (task && task->cookie != cookie) {
		int err = end_wait(samples, take_ptr(task), (struct bytes){ 0 });

		if (err)
			return err;
	}
	if (!task) {
		task = calloc(1, sizeof(*task));
		if (!task)
			return -ENOMEM;
		task->pid = pid;
		task->cookie = cookie;
		if (hash_map_add(&samples->waiting, &task->link, &task->pid, sizeof(pid))) {
			free(task);
			return -ENOMEM;
		}
	}
	buf_add(&task->sorted, sorted, sorted_size(sorted));
	samples->waiting_size += sorted_size(sorted);
	return task->sorted.failed ? -ENOMEM : 0;
}

int perf_samples_take(struct perf_samples *samples, uint32_t cpu,
		      const struct sorted_sample *sorted)
{
	if (!sorted_needs_replay(sorted))
		return put(samples, cpu, sorted, sorted_content(sorted));
	return take_sample(samples, cpu, sorted, NULL);
}

/* The record has a cookie, a count, and that many addresses. */
int perf_samples_take_chain(struct perf_samples *samples, int32_t pid, struct bytes body)
{
	struct waiting_task *task = hash_map_find(&samples->waiting, &pid, sizeof(pid));
	const size_t word = sizeof(uint64_t);
	uint64_t count;

	if (!task || body.len < 2 * word ||
	    load_u64(samples->stacks.abi, body.data) != task->cookie)
		return 0;
	count = MIN(load_u64(samples->stacks.abi, body.data + word), body.len / word - 2);
	return end_wait(samples, task, (struct bytes){ body.data + 2 * word, count * word });
}

int perf_samples_finish(struct perf_samples *samples)
{
	int err = 0;

	hash_map_for_each(struct waiting_task, task, &samples->waiting)
		err = err ?: end_wait(samples, task, (struct bytes){ 0 });
	return err;
}

void perf_samples_deinit(struct perf_samples *samples)
{
	hash_map_clear(&samples->readings, free);
	hash_map_clear(&samples->waiting, destroy_waiting);
	buf_deinit(&samples->event);
}
