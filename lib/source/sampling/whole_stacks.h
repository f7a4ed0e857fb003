/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Whole user stacks for the events of a ring. The kernel's own has at most eight frames, found by
 * frame pointers. So perf samples the same tracepoints, and as a block is made, each of those
 * records is replaced by the stack that was unwound from its sample. One that has no sample keeps
 * what can be trusted, and is truncated. No entry comes or goes, so the ledger sees no change.
 *
 * Any thread may call anything here. Its lock comes after a CPU's, and before its sampler's.
 */
#pragma once

#include "block/stack.h"
#include "source/sampling/hits.h"
#include "source/sampling/thread.h"
#include "source/source.h"

struct whole_stacks_request {
	const struct counter *counters; /* tracepoints; there may be none */
	size_t counter_count;
	const struct sampled_event *events;
	size_t event_count;
	uint64_t ring_size; /* the trace's own, or 0 */

	const struct cpu_set *cpus; /* NULL for all */
	struct sampled_tasks tasks;
	struct proc_reader **proc_reader;
};

/* Whether a tracepoint's sample can be timed by the trace clock @name. */
bool whole_stacks_have_clock(const char *name);

struct whole_stacks;

/* Its records are of @type. @instance has its objects. NULL if out of memory. */
struct whole_stacks *whole_stacks_create(struct instance *instance, const struct event_type *type,
					 struct sampler_thread *thread);
void whole_stacks_destroy(struct whole_stacks *stacks); /* accepts NULL */

/* It has been stopped, or never begun. The stacks that it has already are kept. */
int whole_stacks_start(struct whole_stacks *stacks, const struct whole_stacks_request *request,
		       struct trace_clock clock, uint32_t clock_epoch, struct error *error);
void whole_stacks_stop(struct whole_stacks *stacks);

/* The latest event of one context of a CPU, which the next stack there belongs to. */
struct stack_owner {
	uint64_t time;
	int32_t pid;
	uint16_t type; /* 0 if there is none */
};

/* What goes on from one block of a ring to the next. All zeroes is the start. */
struct stack_cursor {
	struct stack_owner owners[CONTEXT_COUNT];
	struct position consumed; /* a copy of the ring can bring back any event after this */
	/* Added to a time in ns by the trace clock, it gives a monotonic time that is no later. */
	uint64_t monotonic_offset;
};

/* Call it for a ring's blocks in order. It may put another block in the place of *@block. */
int whole_stacks_fill_in(struct whole_stacks *stacks, struct block **block,
			 const struct subbuf_layout *layout, struct stack_cursor *cursor);
