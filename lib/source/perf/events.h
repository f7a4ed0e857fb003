// SPDX-License-Identifier: LGPL-2.1-or-later
/* The events that perf opened, which say how each of the kernel's records is laid out. */
#pragma once

#include "base/array.h"
#include "source/perf/format.h"
#include "source/saved/input.h"

#define PERF_ID_CACHE_SIZE 1024
#define PERF_NO_CPU UINT32_MAX

struct perf_event {
	bool is_tracepoint;
	bool is_backward;
	bool is_sampled; /* it is recorded only now and then */
	bool has_sample_id;
	uint64_t sample_type;
	uint64_t read_format;

	/* Where these are in a sample, after its header, or -1; and where its fixed part ends. */
	int8_t id_at, task_at, time_at, cpu_at, fixed_size;
};

/* An event is opened on each CPU or task, and each time gets another id. */
struct perf_id {
	uint64_t id;
	uint32_t event;
	uint32_t cpu;
};

/* All zeroes is none. */
struct perf_events {
	ARRAY_OF(struct perf_event);
	ARRAY(struct perf_id) ids;
	size_t sorted_ids;
	struct perf_id recent[PERF_ID_CACHE_SIZE];
	int32_t clockid;
	bool has_call_chains;
	bool has_switch_records;
	bool is_sampled; /* any tracepoint is */
};

/* Who wrote a record, and when and where. */
struct perf_origin {
	const struct perf_event *event;
	uint64_t id;
	uint64_t time;
	int32_t pid;
	int32_t tgid;
	uint32_t cpu;
};

struct perf_sample {
	struct perf_origin origin;
	struct bytes frames; /* of 8 bytes each */
	struct bytes raw;
};

void perf_events_deinit(struct perf_events *events);

/* Takes a struct perf_event_attr, which states its size, off @input. */
void perf_events_add(struct perf_events *events, struct input *input);
/* The rest of @input is ids of the last event. */
void perf_events_add_ids(struct perf_events *events, struct input *input);

/* NULL if there is no such id. */
struct perf_id *perf_events_find_id(struct perf_events *events, uint64_t id);

/* These take a record without its header, and return false if it is not as its event says. */
bool perf_parse_sample(struct perf_events *events, struct abi abi, struct bytes body,
		       struct perf_sample *ret);
/* For any other of the kernel's. It takes the origin off the end of @body. */
bool perf_parse_origin(struct perf_events *events, struct abi abi, struct bytes *body,
		       struct perf_origin *ret);
