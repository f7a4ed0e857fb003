/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A tracepoint's hit writes an event to the ring, and a sample to perf. This keeps the samples'
 * stacks until the events are drained, and finds the one that is of the same hit.
 *
 * Nothing in the two says that they belong together, and the nearest in time is often the next
 * hit's. But their order is fixed. If perf comes first, the hit's sample is its task's last one of
 * that tracepoint before the event, unless a sample may have been lost in between. A task can be
 * preempted between the two, and go on elsewhere, so all CPUs' samples are in one list.
 *
 * For one thread at a time.
 */
#pragma once

#include "source/sampling/sampler.h"

/* Past either, the oldest are forgotten. Equal stacks are kept once. */
#define HITS_MAX (1U << 19)
#define HIT_STACKS_MAX_SIZE (32 * MIB)

/* How the events of one type are sampled. */
struct sampled_event {
	uint16_t type;
	uint16_t tracepoint;   /* its own id, or that of one which the same hit passes first */
	bool is_before_sample; /* as a kprobe's is, with no preemption in between */
};

/* An event of the ring. */
struct hit_event {
	uint64_t time;
	uint32_t cpu;
	int32_t pid;
	uint16_t type;
	uint64_t ip;	  /* in user space, as the kernel's own stack has it */
	uint64_t over_by; /* the hit had ended by then; UINT64_MAX if that is not known */
};

enum hit_result {
	HIT_FOUND,
	HIT_NOT_SAMPLED,
	HIT_NOT_YET, /* it may be about to be */
	HIT_LOST,
};

struct hits;

/* Its stacks are records of the type @stack_id. NULL if out of memory. */
struct hits *hits_create(struct abi abi, uint16_t stack_id);
void hits_destroy(struct hits *hits); /* accepts NULL */

/* It takes the samples of counters that have PERF_SAMPLE_RAW. */
struct sample_consumer *hits_consumer(struct hits *hits);

/* Adds events that are sampled from now on. */
void hits_expect(struct hits *hits, const struct sampled_event *events, size_t count);

/* Nothing is sampled between these two times. One that is not known may be given as 0. */
void hits_pause(struct hits *hits, uint64_t time);
void hits_resume(struct hits *hits, uint64_t time);

/* For a change of clock. */
void hits_clear(struct hits *hits);

/*
 * Every sample and loss from before @event was read must have been told. An event may ask again.
 * The stack has no common fields but its id, and lasts until the next call of any kind.
 */
enum hit_result hits_take(struct hits *hits, const struct hit_event *event, struct bytes *ret);

/* The events of @cpu have been consumed up to @time, so some stacks are no longer needed. */
void hits_pass(struct hits *hits, uint32_t cpu, uint64_t time);
