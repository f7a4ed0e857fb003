/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Which tracepoints perf is to sample, so that a trace's events get whole user stacks.
 *
 * A sample is paired with its event by their order (source/sampling/hits.h), and a tracepoint calls
 * whoever asked first. So an idle perf event takes that place before the instance enables its own.
 */
#pragma once

#include "base/arena.h"
#include "source/sampling/hits.h"

/* Each takes a descriptor for every thread on every CPU, and a grace period to close. */
#define MAX_STACK_COUNTERS 32

struct setup;
struct trace;

struct stack_counter {
	const char *name;   /* for messages */
	const char *filter; /* or NULL */
	uint16_t id;
	int holder; /* the idle event; a probe has none until its ring's event is enabled */
};

/* All zeroes is none. */
struct stack_counters {
	ARRAY(struct stack_counter) counters;
	ARRAY(struct sampled_event) events;
	struct buf leads; /* a line for each pair of perf's hook and the ring's in which perf is
			     first */
	struct arena strings;
};

/* Call it once the probes of @setup exist, and before its events are enabled. */
int stack_counters_choose(struct trace *trace, const struct setup *setup,
			  struct stack_counters *ret);
void stack_counters_deinit(struct stack_counters *chosen);

/* Call it once the events are enabled. Fills @ret with those that perf takes, and counts them. */
size_t stack_counters_list(struct stack_counters *chosen, struct error_log *log,
			   struct counter ret[MAX_STACK_COUNTERS]);

bool stack_counters_are_same(const struct stack_counters *a, const struct stack_counters *b);
