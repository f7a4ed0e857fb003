// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/sampling/sampler.h"

#include <sys/epoll.h>

#include "source/sampling/internal.h"

#define NEVER UINT64_MAX

uint64_t sampler_now(const struct sampler *sampler)
{
	return sampler->clockid == PERF_NO_CLOCKID ? sampler->horizon :
						     read_clock(sampler->clockid);
}

/* Losses. */

void lane_tell_loss(const struct lane *lane, struct gap gap, uint64_t time)
{
	struct sample_consumer *consumer = lane->channel->consumer;

	if (consumer && consumer->lose)
		consumer->lose(consumer, lane->ring.cpu, gap, time);
}

/* The LOST records and the counters tell of the same losses, and either may be the first to. */
static void tell_lost(struct lane *lane, uint64_t total, uint64_t time)
{
	if (total <= lane->told_lost)
		return;
	lane_tell_loss(lane, (struct gap){ total - lane->told_lost, .cause = LOSS_SAMPLES }, time);
	lane->told_lost = total;
}

/* It is written along with the record after it, whose time was read before. */
static void take_lost(struct lane *lane, struct bytes body)
{
	uint64_t time = lane->next.time, after = lane->ring.tail + lane->next.header.size;

	if (after < lane->ring.head)
		time = MIN(time, perf_ring_peek(&lane->ring, after).time);
	lane->recorded_lost += load_u64(HOST_BYTE_ORDER, body.data + sizeof(uint64_t));
	tell_lost(lane, lane->recorded_lost, time);
}

/* The kernel writes a LOST record only along with a later one, and there may be none. */
static void release_samples(struct lane *lane, uint64_t now)
{
	uint64_t lost;

	lane->may_have_lost |= perf_ring_release(&lane->ring, lane->channel->largest_record);
	if (!lane->may_have_lost || perf_ring_written(&lane->ring) != lane->ring.tail)
		return;
	lost = perf_ring_count_lost(&lane->ring);
	/* The count may be of losses after those records, which have to be told in their place. */
	if (perf_ring_written(&lane->ring) != lane->ring.tail)
		return;
	lane->may_have_lost = false;
	tell_lost(lane, lost, now);
}

static void take_throttling(struct sampler *sampler, struct lane *lane)
{
	lane_tell_loss(lane, (struct gap){ LOST_UNKNOWN, .cause = LOSS_THROTTLED },
		       lane->next.time);
	if (!sampler->has_told_of_throttling)
		error_log_add(
			sampler->log,
			"the kernel throttles the sampling: lower the rate, or raise kernel.perf_event_max_sample_rate");
	sampler->has_told_of_throttling = true;
}

/* Returns whether any of its rings was full. */
static bool release_side_band(struct sampler *sampler)
{
	struct open_channel *side_band = side_band_of(sampler);
	bool was_full = false;

	array_for_each(lane, &side_band->lanes)
		was_full |= perf_ring_release(&lane->ring, side_band->largest_record);
	if (was_full && !sampler->has_told_of_mappings)
		error_log_add(
			sampler->log,
			"programs were mapped faster than that could be read, so some stacks have no names");
	sampler->has_told_of_mappings |= was_full;
	return was_full;
}

/* Records. */

static bool is_left_out(const struct sampler *sampler, const struct ring_record *record)
{
	const struct pid_set *left_out = sampler->left_out;

	/* Only a timer heeds exclude_idle. */
	return !record->pid || (left_out && (pid_set_has(left_out, record->pid) ||
					     pid_set_has(left_out, record->tgid)));
}

static bool parse_sample(struct sampler *sampler, struct lane *lane, struct bytes body,
			 struct sample *ret)
{
	const struct ring_record *record = &lane->next;
	struct perf_sample parsed;

	if (!perf_parse_sample(&lane->channel->layout, HOST_BYTE_ORDER, body, &parsed))
		return false;
	*ret = (struct sample){ lane->ring.cpu,
				record->time,
				{ record->pid, .tgid = MAX(record->tgid, 0) },
				perf_sample_ip(&parsed, HOST_BYTE_ORDER),
				perf_sample_period(&parsed, HOST_BYTE_ORDER),
				.raw = parsed.raw };
	if (!processes_describe(sampler->processes, record->header, &parsed, ret))
		return false;
	ret->task.pid = sampler_root_pid(sampler, ret->task.pid);
	ret->task.tgid = sampler_root_pid(sampler, ret->task.tgid);
	return ret->task.pid;
}

static void take_sample(struct sampler *sampler, struct lane *lane, struct bytes body)
{
	struct sample_consumer *consumer = lane->channel->consumer;
	struct sample sample;

	if (parse_sample(sampler, lane, body, &sample))
		consumer->take(consumer, &sample);
	else
		lane_tell_loss(lane, (struct gap){ 1, .cause = LOSS_SAMPLES }, lane->next.time);
}

static void take_record(struct sampler *sampler, struct lane *lane)
{
	const struct ring_record *record = &lane->next;
	uint32_t type = record->header.type;
	struct bytes body;

	if (type != PERF_RECORD_LOST && lane->channel->consumer && is_left_out(sampler, record))
		return;
	if (type != PERF_RECORD_LOST && lane_is_echo(lane, record))
		return;
	body = perf_ring_body(&lane->ring, lane->ring.tail, sampler->scratch);
	if (type == PERF_RECORD_SAMPLE && lane->channel->consumer)
		take_sample(sampler, lane, body);
	else if (type == PERF_RECORD_LOST)
		take_lost(lane, body);
	else if (type == PERF_RECORD_THROTTLE)
		take_throttling(sampler, lane);
	else if (!lane->channel->consumer)
		processes_take_record(sampler->processes, record, body);
	if (type == PERF_RECORD_EXIT)
		sampler_see_exit(sampler, record);
}

/* The merge. */

/* Puts @lane in the heap, if its next record is within the horizon. */
static void push(struct sampler *sampler, struct lane *lane)
{
	struct lane **heap = sampler->heap.items;
	size_t at = sampler->heap.count;

	if (lane->ring.tail == lane->ring.head)
		return;
	lane->next = perf_ring_peek(&lane->ring, lane->ring.tail);
	if (lane->next.time > sampler->horizon)
		return;
	for (; at && lane->next.time < heap[(at - 1) / 2]->next.time; at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = lane;
	sampler->heap.count++;
}

static struct lane *pop(struct sampler *sampler)
{
	size_t count = --sampler->heap.count, at = 0;
	struct lane **heap = sampler->heap.items, *first = heap[0], *last = heap[count];

	for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
		child += child + 1 < count && heap[child + 1]->next.time < heap[child]->next.time;
		if (heap[child]->next.time >= last->next.time)
			break;
		heap[at] = heap[child];
	}
	heap[at] = last;
	return first;
}

static void look(struct lane *lane)
{
	uint64_t at = lane->ring.head;

	for (perf_ring_look(&lane->ring); at < lane->ring.head;) {
		struct ring_record record = perf_ring_peek(&lane->ring, at);

		lane->newest_time = MAX(lane->newest_time, record.time);
		at += record.header.size;
	}
}

/*
 * The rings cannot all be looked at in one instant, so a sample may show before the mapping that it
 * needs. But whatever led to a record of the first look is there by the second.
 */
static void begin_merge(struct sampler *sampler)
{
	array_for_each(channel, &sampler->channels) {
		array_for_each(lane, &channel->lanes) {
			look(lane);
			sampler->horizon = MAX(sampler->horizon, lane->newest_time);
		}
	}
	array_for_each(channel, &sampler->channels) {
		array_for_each(lane, &channel->lanes) {
			look(lane);
			push(sampler, lane);
		}
	}
}

/* A full ring says nothing of a loss until it has room again, so fullness is taken for one. */
static uint64_t side_band_is_whole_until(const struct sampler *sampler)
{
	const struct open_channel *side_band = side_band_of(sampler);
	uint64_t time = NEVER;

	if (sampler->side_band_was_full)
		return 0;
	array_for_each(lane, &side_band->lanes)
		if (perf_ring_is_full(&lane->ring, side_band->largest_record))
			time = MIN(time, lane->newest_time);
	return time;
}

static void merge(struct sampler *sampler)
{
	uint64_t whole_until;

	begin_merge(sampler);
	whole_until = side_band_is_whole_until(sampler);
	while (sampler->heap.count) {
		struct lane *lane = pop(sampler);

		processes_advance(sampler->processes, lane->next.time,
				  lane->next.time <= whole_until);
		take_record(sampler, lane);
		lane->ring.tail += lane->next.header.size;
		/* Unwinding a backlog can take as long as the ring would to fill. */
		if (lane->channel->consumer)
			lane->may_have_lost |=
				perf_ring_release(&lane->ring, lane->channel->largest_record);
		push(sampler, lane);
	}
}

void sampler_drain_locked(struct sampler *sampler)
{
	uint64_t began_at = monotonic_now(), now;
	struct open_channel *side_band = side_band_of(sampler);

	merge(sampler);
	sampler->side_band_was_full = attach_new_cpus(sampler);
	sampler->side_band_was_full |= release_side_band(sampler);
	if (sampler->side_band_was_full)
		processes_advance(sampler->processes, sampler->horizon, false);
	now = sampler_now(sampler);
	for (struct open_channel *channel = side_band + 1;
	     channel <= array_last(&sampler->channels); channel++) {
		array_for_each(lane, &channel->lanes)
			release_samples(lane, now);
		if (channel->consumer->flush)
			channel->consumer->flush(channel->consumer, began_at);
	}
}

void sampler_drain(struct sampler *sampler)
{
	guard(&sampler->lock);
	sampler_drain_locked(sampler);
}

/* A loss after the last sample that was read is told by the next record, however late that is. */
static void take_late_loss(struct sampler *sampler, struct lane *lane)
{
	look(lane);
	if (lane->ring.tail == lane->ring.head)
		return;
	lane->next = perf_ring_peek(&lane->ring, lane->ring.tail);
	if (lane->next.header.type != PERF_RECORD_LOST)
		return;
	take_record(sampler, lane);
	lane->ring.tail += lane->next.header.size;
}

uint64_t sampler_hold(struct sampler *sampler)
{
	pthread_mutex_lock(&sampler->lock);
	sampler_drain_locked(sampler);
	array_for_each(channel, &sampler->channels)
		array_for_each(lane, &channel->lanes)
			if (lane->may_have_lost)
				take_late_loss(sampler, lane);
	return sampler_now(sampler);
}

void sampler_let_go(struct sampler *sampler)
{
	pthread_mutex_unlock(&sampler->lock);
}

/* Its life. */

static void destroy(struct sampler *sampler)
{
	channels_close(sampler);
	processes_destroy(sampler->processes);
	sampler_pids_destroy(sampler);
	arena_deinit(&sampler->strings);
	close_guarded(&sampler->poll_fd);
	free(sampler->left_out);
	free(sampler);
}

static int start(struct sampler *sampler, const struct sampler_request *request,
		 struct error *error)
{
	const struct pid_list *left_out = request->tasks.left_out;
	int err;

	sampler->poll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (sampler->poll_fd < 0)
		return explain_refusal(NULL, last_errno(), error);
	sampler->processes = processes_create(sampler, request);
	if (left_out)
		sampler->left_out = calloc(1, sizeof(*sampler->left_out));
	if (!sampler->processes || (left_out && !sampler->left_out) ||
	    sampler_pids_create(sampler, request))
		return fail_no_memory(error);
	for (size_t i = 0; left_out && i < left_out->count; i++)
		pid_set_put(sampler->left_out, pid_to_local(left_out->items[i]), true);
	err = channels_open(sampler, request, error);
	return err ?: attach_tasks(sampler, &request->tasks, error);
}

int sampler_create(const struct sampler_request *request, struct sampler **ret, struct error *error)
{
	struct sampler *sampler = calloc(1, sizeof(*sampler));
	int err;

	if (!sampler)
		return fail_no_memory(error);
	pthread_mutex_init(&sampler->lock, NULL);
	sampler->log = request->log;
	sampler->clockid = request->clockid;
	sampler->has_descendants = request->tasks.has_descendants;
	err = start(sampler, request, error);
	if (err)
		destroy(sampler);
	else
		*ret = sampler;
	return err;
}

void sampler_destroy(struct sampler *sampler)
{
	if (!sampler)
		return;
	array_for_each(channel, &sampler->channels)
		for (size_t i = 0; channel->consumer && i < channel->lanes.count; i++)
			perf_ring_stop_writers(&channel->lanes.items[i].ring);
	sampler->is_of_machine = false;
	sampler_drain(sampler);
	destroy(sampler);
}

int sampler_poll_fd(const struct sampler *sampler)
{
	return sampler->poll_fd;
}

bool sampler_lacks_kernel(const struct sampler *sampler)
{
	return sampler->lacks_kernel;
}
