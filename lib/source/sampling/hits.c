// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/sampling/hits.h"

#include "base/search.h"

#define STILL_OPEN UINT64_MAX

/* A task is given up on if it waits for this long, or this many samples, within one hit. */
#define MAX_HIT_TIME SEC
#define MAX_SEARCH 16384

/* In less time than this, no task can leave a CPU, hit a tracepoint on another, and come back. */
#define TOO_SOON_TO_RETURN (20 * USEC)

#define MAX_BLIND_SPOTS 4096

struct kept_stack {
	struct hash_link link;
	unsigned int refs;
	uint64_t ip;
	uint8_t record[];
};

/* A hit's stack is for the event of its tracepoint, and for one that the tracepoint stands in for.
 */
enum taker {
	TAKER_OWN,
	TAKER_OTHER,
	TAKER_COUNT,
};

struct hit {
	uint64_t time;
	struct kept_stack *stack;
	uint32_t delays[TAKER_COUNT]; /* how far each of those events is from it, or 0 if not met */
	int32_t pid;
	uint16_t cpu;
	uint16_t tracepoint;
};

/* Samples may have been lost after @from and before @until. */
struct blind_spot {
	uint64_t from;
	uint64_t until;
};

/* Oldest first. */
struct blind_spots {
	ARRAY_OF(struct blind_spot);
};

struct cpu_hits {
	uint64_t sampled_at;
	uint64_t read_until;
	struct blind_spots losses;
};

struct hits {
	struct sample_consumer consumer;
	struct abi abi;
	uint16_t stack_id;

	ARRAY(struct hit) list; /* by time, from @first on */
	size_t first;
	uint64_t forgotten_until; /* for want of room */
	struct hash_map stacks;
	size_t stacks_size;

	struct blind_spots pauses;
	uint32_t cpu_count; /* one more than the highest that has lost a sample */
	struct cpu_hits cpus[MAX_CPUS];

	struct pid_set sampled_tasks;
	struct sampled_event events[UINT16_MAX + 1]; /* by type */
};

/* Blind spots. */

static bool is_open(const struct blind_spots *spots)
{
	return spots->count && array_last(spots)->until == STILL_OPEN;
}

static void close_spot(struct blind_spots *spots, uint64_t time)
{
	if (is_open(spots))
		array_last(spots)->until = MAX(time, array_last(spots)->from);
}

/* With no room, two become one, which costs the stacks in between. */
static void open_spot(struct hits *hits, struct blind_spots *spots, uint64_t from)
{
	if (is_open(spots))
		return;
	if (spots->count == MAX_BLIND_SPOTS) {
		spots->items[1].from = spots->items[0].from;
		memmove(spots->items, spots->items + 1, --spots->count * sizeof(*spots->items));
	}
	if (array_add(spots, (struct blind_spot){ from, STILL_OPEN }))
		return;
	if (spots->count)
		array_last(spots)->until = STILL_OPEN;
	else
		hits->forgotten_until = STILL_OPEN;
}

static bool has_spot(const struct blind_spots *spots, uint64_t from, uint64_t until)
{
	size_t next = count_up_to(spots->items, spots->count, until, from);

	return next < spots->count && spots->items[next].from < until;
}

static bool was_blind(const struct hits *hits, uint32_t cpu, uint64_t from, uint64_t until)
{
	return has_spot(&hits->pauses, from, until) ||
	       has_spot(&hits->cpus[cpu].losses, from, until);
}

/* Whether the task may have had a sample between @hit and @event that we lack. */
static bool may_lack_between(const struct hits *hits, const struct hit *hit,
			     const struct hit_event *event)
{
	uint64_t from = MIN(hit->time, event->time), until = MAX(hit->time, event->time);

	if (was_blind(hits, event->cpu, from, until))
		return true;
	if (hit->cpu == event->cpu && until - from < TOO_SOON_TO_RETURN)
		return false;
	for (uint32_t cpu = 0; cpu < hits->cpu_count; cpu++)
		if (has_spot(&hits->cpus[cpu].losses, from, until))
			return true;
	return false;
}

/* Keeping. */

static size_t footprint_of(size_t record_size)
{
	return sizeof(struct kept_stack) + record_size;
}

/* It has one more reference. NULL if out of memory. */
static struct kept_stack *keep_stack(struct hits *hits, const struct sample *sample)
{
	static const uint8_t no_event[RECORD_HEADER_SIZE];
	const struct user_stack *stack = sample->user_stack;
	uint8_t record[STACK_RECORD_MAX_SIZE];
	uint32_t size = user_stack_write(hits->abi, hits->stack_id, no_event, sample->task.tgid,
					 stack, record);
	struct kept_stack *kept = hash_map_find(&hits->stacks, record, size);

	if (kept) {
		kept->refs++;
		return kept;
	}
	kept = malloc(footprint_of(size));
	if (!kept)
		return NULL;
	*kept = (struct kept_stack){ .refs = 1, .ip = stack->depth ? stack->addresses[0] : 0 };
	memcpy(kept->record, record, size);
	if (hash_map_add(&hits->stacks, &kept->link, kept->record, size)) {
		free(kept);
		return NULL;
	}
	hits->stacks_size += footprint_of(size);
	return kept;
}

static void drop_oldest(struct hits *hits)
{
	const struct hit *hit = &hits->list.items[hits->first++];

	if (!--hit->stack->refs) {
		hits->stacks_size -= footprint_of(hash_link_key_len(&hit->stack->link));
		hash_map_remove(&hits->stacks, &hit->stack->link);
		free(hit->stack);
	}
	if (hits->first < hits->list.count / 2)
		return;
	hits->list.count -= hits->first;
	memmove(hits->list.items, hits->list.items + hits->first, hits->list.count * sizeof(*hit));
	hits->first = 0;
}

/* A sample has its time before it is written, so one of another CPU can overtake it. */
static void insert(struct hits *hits, struct hit hit)
{
	size_t at = hits->list.count++;

	for (; at > hits->first && hits->list.items[at - 1].time > hit.time; at--)
		hits->list.items[at] = hits->list.items[at - 1];
	hits->list.items[at] = hit;
	while (hits->list.count - hits->first > HITS_MAX ||
	       hits->stacks_size > HIT_STACKS_MAX_SIZE) {
		hits->forgotten_until =
			MAX(hits->forgotten_until, hits->list.items[hits->first].time);
		drop_oldest(hits);
	}
}

static void lose_sample(struct sample_consumer *consumer, uint32_t cpu, struct gap gap,
			uint64_t time)
{
	struct hits *hits = container_of(consumer, struct hits, consumer);

	hits->cpu_count = MAX(hits->cpu_count, cpu + 1);
	open_spot(hits, &hits->cpus[cpu].losses, hits->cpus[cpu].sampled_at);
}

/* The record has the pid that the ring has, whatever our pid namespace. */
static void take_sample(struct sample_consumer *consumer, const struct sample *sample)
{
	struct hits *hits = container_of(consumer, struct hits, consumer);
	struct cpu_hits *cpu = &hits->cpus[sample->cpu];
	struct hit hit = { sample->time, .cpu = sample->cpu };

	if (sample->raw.len >= RECORD_HEADER_SIZE && array_reserve(&hits->list, 1))
		hit.stack = keep_stack(hits, sample);
	if (!hit.stack) {
		lose_sample(consumer, sample->cpu, (struct gap){ 0 }, sample->time);
		return;
	}
	hit.tracepoint = load_u16(hits->abi, sample->raw.data);
	hit.pid = (int32_t)load_u32(hits->abi, sample->raw.data + USUAL_PID_OFFSET);
	close_spot(&cpu->losses, hit.time);
	cpu->sampled_at = hit.time;
	pid_set_put(&hits->sampled_tasks, hit.pid, true);
	insert(hits, hit);
}

struct hits *hits_create(struct abi abi, uint16_t stack_id)
{
	struct hits *hits = calloc(1, sizeof(*hits));

	if (!hits)
		return NULL;
	hits->consumer = (struct sample_consumer){ take_sample, .lose = lose_sample };
	hits->abi = abi;
	hits->stack_id = stack_id;
	return hits;
}

void hits_clear(struct hits *hits)
{
	hash_map_clear(&hits->stacks, free);
	array_deinit(&hits->list);
	array_deinit(&hits->pauses);
	hits->first = hits->stacks_size = hits->forgotten_until = 0;
	for (uint32_t cpu = 0; cpu < hits->cpu_count; cpu++)
		array_deinit(&hits->cpus[cpu].losses);
	memset(hits->cpus, 0, sizeof(hits->cpus));
}

void hits_destroy(struct hits *hits)
{
	if (hits)
		hits_clear(hits);
	free(hits);
}

struct sample_consumer *hits_consumer(struct hits *hits)
{
	return &hits->consumer;
}

void hits_expect(struct hits *hits, const struct sampled_event *events, size_t count)
{
	for (size_t i = 0; i < count; i++)
		hits->events[events[i].type] = events[i];
}

void hits_pause(struct hits *hits, uint64_t time)
{
	open_spot(hits, &hits->pauses, time);
}

void hits_resume(struct hits *hits, uint64_t time)
{
	close_spot(&hits->pauses, time);
}

void hits_pass(struct hits *hits, uint32_t cpu, uint64_t time)
{
	hits->cpus[cpu].read_until = time;
	while (hits->first < hits->list.count) {
		const struct hit *hit = &hits->list.items[hits->first];

		if (hit->time + MAX_HIT_TIME > hits->cpus[hit->cpu].read_until)
			break;
		drop_oldest(hits);
	}
}

/* Finding. */

static size_t first_after(const struct hits *hits, uint64_t time)
{
	const struct hit *kept = hits->list.items + hits->first;

	return hits->first + count_up_to(kept, hits->list.count - hits->first, time, time);
}

/* The task's nearest sample on the side where perf comes. NULL if there is none. */
static struct hit *find_nearest(struct hits *hits, const struct hit_event *event,
				struct sampled_event how)
{
	size_t start = first_after(hits, event->time - how.is_before_sample);
	size_t count = how.is_before_sample ? hits->list.count - start : start - hits->first;

	for (size_t i = 0; i < MIN(count, MAX_SEARCH); i++) {
		struct hit *hit =
			&hits->list.items[how.is_before_sample ? start + i : start - 1 - i];

		if (MAX(hit->time, event->time) - MIN(hit->time, event->time) > MAX_HIT_TIME)
			break;
		if (hit->pid == event->pid && hit->tracepoint == how.tracepoint)
			return hit;
	}
	return NULL;
}

/*
 * perf also skips a hit without a word, such as one from within itself. The nearest sample is then
 * another hit's: it has an event of its own, or was taken elsewhere.
 */
static bool claim(struct hit *hit, const struct hit_event *event, struct sampled_event how)
{
	uint32_t *taken = &hit->delays[how.tracepoint == event->type ? TAKER_OWN : TAKER_OTHER];
	uint32_t delay = MAX(hit->time, event->time) - MIN(hit->time, event->time);

	/* Equal times say nothing of the order. */
	if (!delay || (*taken && *taken != delay) || hit->stack->ip != event->ip)
		return false;
	if (how.is_before_sample && (hit->cpu != event->cpu || hit->time > event->over_by))
		return false;
	*taken = delay;
	return true;
}

enum hit_result hits_take(struct hits *hits, const struct hit_event *event, struct bytes *ret)
{
	struct sampled_event how = hits->events[event->type];
	struct hit *hit = NULL;

	if (!how.tracepoint || has_spot(&hits->pauses, event->time, event->time))
		return HIT_NOT_SAMPLED;
	if (event->time <= hits->forgotten_until)
		return HIT_LOST;
	if (was_blind(hits, event->cpu, event->time, event->time))
		return HIT_LOST;
	if (pid_set_has(&hits->sampled_tasks, event->pid))
		hit = find_nearest(hits, event, how);
	if (!hit)
		return how.is_before_sample ? HIT_NOT_YET : HIT_NOT_SAMPLED;
	if (may_lack_between(hits, hit, event))
		return HIT_LOST;
	if (!claim(hit, event, how))
		return HIT_NOT_SAMPLED;
	*ret = (struct bytes){ hit->stack->record, hash_link_key_len(&hit->stack->link) };
	return HIT_FOUND;
}
