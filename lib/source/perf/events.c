// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/perf/events.h"

#define MAX_EVENTS 65536
#define MAX_IDS (4 * MIB)
#define WORD 8
#define FORMAT_LOST (1U << 4) /* PERF_FORMAT_LOST, which is newer than some headers */

#define ORIGIN_PARTS                                                                   \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

#define attribute_at(bytes, member) ((bytes) + offsetof(struct perf_event_attr, member))

void perf_events_deinit(struct perf_events *events)
{
	array_deinit(&events->ids);
	array_deinit(events);
}

/* Gives the word @part the next offset in a sample, or -1 if the event's samples lack it. */
static int8_t place(struct perf_event *event, uint64_t part)
{
	if (!(event->sample_type & part))
		return -1;
	event->fixed_size += WORD;
	return (int8_t)(event->fixed_size - WORD);
}

static void lay_out(struct perf_event *event)
{
	int8_t identifier_at = place(event, PERF_SAMPLE_IDENTIFIER);

	place(event, PERF_SAMPLE_IP);
	event->task_at = place(event, PERF_SAMPLE_TID);
	event->time_at = place(event, PERF_SAMPLE_TIME);
	place(event, PERF_SAMPLE_ADDR);
	event->id_at = place(event, PERF_SAMPLE_ID);
	place(event, PERF_SAMPLE_STREAM_ID);
	event->cpu_at = place(event, PERF_SAMPLE_CPU);
	place(event, PERF_SAMPLE_PERIOD);
	if (identifier_at >= 0)
		event->id_at = identifier_at;
}

void perf_events_add(struct perf_events *events, struct input *input)
{
	uint8_t bytes[PERF_ATTR_SIZE_VER3] = { 0 };
	struct input size_field =
		input_at(input, input->at + offsetof(struct perf_event_attr, size));
	uint32_t size = input_integer(&size_field, 4) ?: PERF_ATTR_SIZE_VER0;
	struct input attribute = input_take(input, size);
	struct abi abi = input->abi;
	struct perf_event event;
	uint64_t flags;

	input_read(&attribute, bytes, MIN(size, sizeof(bytes)));
	flags = load_u64(abi, bytes + PERF_ATTR_FLAGS_OFFSET);
	event = (struct perf_event){
		.is_tracepoint = load_u32(abi, attribute_at(bytes, type)) == PERF_TYPE_TRACEPOINT,
		.is_backward = flags & perf_flag_mask(abi, PERF_ATTR_WRITE_BACKWARD),
		.is_sampled = flags & perf_flag_mask(abi, PERF_ATTR_FREQ) ||
			      load_u64(abi, attribute_at(bytes, sample_period)) > 1,
		.has_sample_id = flags & perf_flag_mask(abi, PERF_ATTR_SAMPLE_ID_ALL),
		.sample_type = load_u64(abi, attribute_at(bytes, sample_type)),
		.read_format = load_u64(abi, attribute_at(bytes, read_format)),
	};
	lay_out(&event);
	if (!events->count)
		events->clockid = flags & perf_flag_mask(abi, PERF_ATTR_USE_CLOCKID) ?
					  (int32_t)load_u32(abi, attribute_at(bytes, clockid)) :
					  PERF_NO_CLOCKID;
	events->has_call_chains |= event.is_tracepoint && event.sample_type & PERF_SAMPLE_CALLCHAIN;
	events->has_switch_records |= !!(flags & perf_flag_mask(abi, PERF_ATTR_CONTEXT_SWITCH));
	events->is_sampled |= event.is_tracepoint && event.is_sampled;
	if (events->count == MAX_EVENTS)
		input_fail(input, "it has over 65536 events");
	if (!input->fault && !array_add(events, event))
		input_fail(input, "out of memory");
}

void perf_events_add_ids(struct perf_events *events, struct input *input)
{
	uint64_t count = (input->end - input->at) / WORD;

	if (count > MAX_IDS - events->ids.count)
		input_fail(input, "it has over four million event ids");
	if (!input->fault && !array_reserve(&events->ids, count))
		input_fail(input, "out of memory");
	while (!input->fault && count--)
		array_put(&events->ids, (struct perf_id){ input_integer(input, WORD),
							  events->count - 1, PERF_NO_CPU });
}

static int compare_ids(const void *left, const void *right)
{
	const struct perf_id *a = left, *b = right;

	return (a->id > b->id) - (a->id < b->id);
}

struct perf_id *perf_events_find_id(struct perf_events *events, uint64_t id)
{
	if (!events->ids.count)
		return NULL;
	if (events->sorted_ids != events->ids.count)
		qsort(events->ids.items, events->ids.count, sizeof(struct perf_id), compare_ids);
	events->sorted_ids = events->ids.count;
	return bsearch(&(struct perf_id){ .id = id }, events->ids.items, events->ids.count,
		       sizeof(struct perf_id), compare_ids);
}

/* A record that perf makes up has id 0, and is laid out as for the first event. */
static inline const struct perf_event *event_with_id(struct perf_events *events, uint64_t id)
{
	struct perf_id *recent = &events->recent[id % PERF_ID_CACHE_SIZE];

	if (!id || events->count == 1)
		return events->items;
	if (unlikely(recent->id != id)) {
		const struct perf_id *found = perf_events_find_id(events, id);

		if (!found)
			return NULL;
		*recent = *found;
	}
	return &events->items[recent->event];
}

static inline bool take(struct bytes *rest, uint64_t count, size_t size, struct bytes *ret)
{
	if (count > rest->len / size)
		return false;
	*ret = (struct bytes){ rest->data, count * size };
	*rest = (struct bytes){ rest->data + ret->len, rest->len - ret->len };
	return true;
}

static bool skip_counters(struct abi abi, uint64_t format, struct bytes *rest)
{
	size_t times = !!(format & PERF_FORMAT_TOTAL_TIME_ENABLED) +
		       !!(format & PERF_FORMAT_TOTAL_TIME_RUNNING);
	size_t words = 1 + !!(format & PERF_FORMAT_ID) + !!(format & FORMAT_LOST);
	struct bytes part;

	if (!(format & PERF_FORMAT_GROUP))
		return take(rest, words + times, WORD, &part);
	return take(rest, 1 + times, WORD, &part) &&
	       take(rest, load_u64(abi, part.data), words * WORD, &part);
}

static inline void read_task(struct abi abi, const uint8_t *word, struct perf_origin *origin)
{
	origin->tgid = (int32_t)load_u32(abi, word);
	origin->pid = (int32_t)load_u32(abi, word + 4);
}

bool perf_parse_sample(struct perf_events *events, struct abi abi, struct bytes body,
		       struct perf_sample *ret)
{
	const struct perf_event *event = events->items;
	struct bytes fixed, count;

	if (!events->count || event->id_at + WORD > (ssize_t)body.len)
		return false;
	if (event->id_at >= 0)
		event = event_with_id(events, load_u64(abi, body.data + event->id_at));
	if (!event || !take(&body, event->fixed_size, 1, &fixed))
		return false;
	*ret = (struct perf_sample){ .origin = { event, .pid = -1, .tgid = -1 } };
	if (event->task_at >= 0)
		read_task(abi, fixed.data + event->task_at, &ret->origin);
	if (event->time_at >= 0)
		ret->origin.time = load_u64(abi, fixed.data + event->time_at);
	if (event->cpu_at >= 0)
		ret->origin.cpu = load_u32(abi, fixed.data + event->cpu_at);
	if (unlikely(event->sample_type & PERF_SAMPLE_READ) &&
	    !skip_counters(abi, event->read_format, &body))
		return false;
	if (event->sample_type & PERF_SAMPLE_CALLCHAIN &&
	    !(take(&body, 1, WORD, &count) &&
	      take(&body, load_u64(abi, count.data), WORD, &ret->frames)))
		return false;
	return !(event->sample_type & PERF_SAMPLE_RAW) ||
	       (take(&body, 1, 4, &count) && take(&body, load_u32(abi, count.data), 1, &ret->raw));
}

bool perf_parse_origin(struct perf_events *events, struct abi abi, struct bytes *body,
		       struct perf_origin *ret)
{
	const struct perf_event *event = events->items;
	const uint8_t *word;
	uint64_t type;
	size_t size;

	if (!events->count || body->len < WORD)
		return false;
	*ret = (struct perf_origin){ event, .cpu = PERF_NO_CPU };
	if (!event->has_sample_id)
		return true;
	if (event->sample_type & PERF_SAMPLE_IDENTIFIER) {
		ret->id = load_u64(abi, body->data + body->len - WORD);
		event = ret->event = event_with_id(events, ret->id);
	}
	type = event ? event->sample_type & ORIGIN_PARTS : 0;
	size = (size_t)WORD * __builtin_popcountll(type);
	if (!event || size > body->len)
		return false;
	body->len -= size;
	word = body->data + body->len;
	if (type & PERF_SAMPLE_TID) {
		read_task(abi, word, ret);
		word += WORD;
	}
	if (type & PERF_SAMPLE_TIME) {
		ret->time = load_u64(abi, word);
		word += WORD;
	}
	if (type & PERF_SAMPLE_ID) {
		ret->id = load_u64(abi, word);
		ret->event = event_with_id(events, ret->id) ?: event;
		word += WORD;
	}
	if (type & PERF_SAMPLE_CPU)
		ret->cpu = load_u32(abi, word + (type & PERF_SAMPLE_STREAM_ID ? WORD : 0));
	return true;
}
