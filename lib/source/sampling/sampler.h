/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Samples some tasks, or the machine, through perf_event_open. It knows nothing of tracefs.
 *
 * A channel is some counters, a ring on each CPU that they share, and a consumer. The side-band
 * records, which tell of mappings and tasks, have rings of their own, so that no flood of samples
 * can crowd them out. A drain merges all the rings by time, and unwinds each sample with the
 * mappings of its moment.
 */
#pragma once

#include <linux/perf_event.h>

#include "base/cpu_set.h"
#include "base/pids.h"
#include "base/proc_reader.h"
#include "block/block.h"
#include "decode/symbols/stack_record.h"
#include "program/files.h"
#include "task/store.h"

/* It is valid only during the call that gives it. */
struct sample {
	uint32_t cpu;
	uint64_t time;
	struct task task; /* its name is that of the moment, or else empty */
	uint64_t ip;
	uint64_t period;
	struct bytes raw; /* a tracepoint's record, with PERF_SAMPLE_RAW */
	const uint64_t *kernel_stack;
	size_t kernel_depth;
	const struct user_stack *user_stack; /* may be empty */
};

/* These are called under the sampler's lock, by whichever thread drains. */
struct sample_consumer {
	void (*take)(struct sample_consumer *consumer, const struct sample *sample);
	/* Optional. The cause is LOSS_SAMPLES or LOSS_THROTTLED. */
	void (*lose)(struct sample_consumer *consumer, uint32_t cpu, struct gap gap, uint64_t time);
	/* Optional: a drain has given all from before @began_at, by monotonic_now(). */
	void (*flush)(struct sample_consumer *consumer, uint64_t began_at);
};

struct counter {
	const char *name; /* for messages */
	/* Its type, config, and period or frequency. The sampler adds to its sample_type. */
	struct perf_event_attr attr;
	const char *filter; /* a tracepoint's, or NULL */
};

struct channel {
	/* They have the same sample_type. */
	const struct counter *counters;
	size_t counter_count;
	const struct cpu_set *cpus; /* NULL for all */
	unsigned int stacks;	    /* a mask of enum stack_kind */
	uint32_t copy_size;	    /* of a user stack */
	size_t ring_size;	    /* it is halved until the kernel allows it */
	struct sample_consumer *consumer;
};

/* Whom to sample. All zeroes is the whole machine. */
struct sampled_tasks {
	/* Appends the threads. It is asked again until it has no new one. */
	int (*list)(void *context, struct pid_list *threads);
	void *context;
	bool has_descendants;		 /* the tasks that they start are sampled too */
	const struct pid_list *left_out; /* threads and processes; may be NULL */
};

struct sampler_request {
	const struct channel *channels;
	size_t channel_count;
	struct sampled_tasks tasks;
	int32_t clockid; /* or PERF_NO_CLOCKID, for perf's own */

	/* These must outlive the sampler, as must the consumers. */
	struct program_files *files;
	struct proc_reader **proc_reader;
	struct error_log *log;
	/* Optional: the store that gets the tasks' births, names and exits, instead of its own. */
	struct task_store *store;
	/* Optional: task_newtask, for the root pids of short-lived tasks. See pids.c. */
	const struct event_type *birth_type;
};

/* Says why the kernel would not let us sample even our own thread by @counter. */
int sampler_check(const struct counter *counter, struct error *error);

/* @which is "online" or "present". */
int read_cpus(const char *which, struct cpu_set *ret);

struct sampler;

/* It samples from now on. A sampler_thread, or its caller, must drain it often. */
int sampler_create(const struct sampler_request *request, struct sampler **ret,
		   struct error *error);
/* Stops it, drains it for the last time, and frees it. Accepts NULL. */
void sampler_destroy(struct sampler *sampler);

/* Gives the consumers all that has been written so far. Any thread may call it. */
void sampler_drain(struct sampler *sampler);

/*
 * Drains it, and keeps its lock until sampler_let_go(). Its consumers have then been told of every
 * sample and loss from before the call. Returns the time by its clock.
 */
uint64_t sampler_hold(struct sampler *sampler);
void sampler_let_go(struct sampler *sampler);

/* As unwind_past_chain(), with the mappings that it knows. Its caller holds it. */
void sampler_unwind_past(struct sampler *sampler, const struct task *task, uint64_t time,
			 const uint64_t *addresses, size_t count, struct user_stack *ret);

/* Whether its tasks and their descendants have all exited, or gained privilege. */
bool sampler_has_no_task(struct sampler *sampler);

/* It polls as readable when a ring is filling up. */
int sampler_poll_fd(const struct sampler *sampler);

/* Whether perf_event_paranoid has kept the time in the kernel from being sampled. */
bool sampler_lacks_kernel(const struct sampler *sampler);
