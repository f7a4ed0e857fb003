/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The parts of the live source. Locks are taken in this order: live.lock, pump.lock,
 * cpu_buffer.lock, and last any one of the rest.
 */
#pragma once

#include "block/builder.h"
#include "log/log.h"
#include "source/live/clears.h"
#include "source/live/formats.h"
#include "source/live/last_boot.h"
#include "source/live/ledger.h"
#include "source/live/live.h"
#include "source/live/tasks.h"

/* How often the rings are drained while a reader waits: when events are coming, and when not. */
#define TICK (10 * MSEC)
#define QUIET_TICK (20 * MSEC)

/* As much of how an instance is set up as its readers depend on. */
struct instance_settings {
	struct trace_clock clock;
	char tracer[32];
	uint32_t subbuf_size;
	uint32_t clock_epoch;
	uint64_t changes; /* to any of these, which resets the rings */
};

enum ring_access {
	ACCESS_UNTRIED,
	ACCESS_READ,
	ACCESS_MMAP,
};

struct cpu_buffer {
	struct live_instance *instance;
	uint32_t number;
	struct log log;
	LIST_ENTRY(cpu_buffer) followed_link; /* these two are under pump.lock */
	unsigned int follower_count;
	struct position raw_position; /* under the instance's lock */

	pthread_mutex_t lock;
	struct ring *ring;
	unsigned int ring_users;
	unsigned int copy_count; /* how many of those are copying it */
	bool follows_mapping;	 /* streams have asked for one */
	bool was_resized;	 /* since the last reset */
	enum ring_access access; /* the last time that it was to be mapped */

	struct ledger ledger;
	struct instance_settings settings; /* as of the last reset */
	struct block_origin origin;
	struct position last; /* of the newest entry logged */

	/* What the ledger has taken in, and the log has yet to, for want of memory. */
	bool owes_reset;
	struct workbench *unlogged;

	uint64_t empty_at;
	uint64_t backlog_read_at; /* when a reader last drained, and left some */
	uint64_t written_at_tick;
	uint64_t trickle_since;
	unsigned int trickle_count;
};

struct live_instance {
	struct instance base;
	LIST_ENTRY(live_instance) link;
	atomic_uint refs;
	int dir;
	ino_t inode;
	struct last_boot *last_boot; /* if it held that boot's trace when we came */

	pthread_mutex_t lock;
	struct instance_settings settings;

	_Atomic uint64_t backlog_at; /* when a drain last stopped short of the writer */

	size_t cpu_count;
	struct cpu_buffer cpus[]; /* by rising number */
};

/* A reader of endless streams. */
struct live_subscription {
	struct subscription base;
	struct live_instance *instance;
	struct consumer consumer;
	struct buf streams; /* of struct followed_stream * */

	/* Under pump.wait_lock. */
	LIST_ENTRY(live_subscription) waiting_link;
	bool is_waiting;
	bool is_impatient;
	void (*wake)(void *context);
	void *wake_context;
};

/* The thread that drains rings while their readers are busy or asleep. */
struct pump {
	pthread_t thread;
	bool is_running;
	atomic_bool should_stop;
	int kick;    /* an eventfd */
	int rings;   /* an epoll */
	int changes; /* an inotify, or -1 */

	pthread_mutex_t lock;
	LIST_HEAD(, cpu_buffer) followed;

	pthread_mutex_t wait_lock;
	LIST_HEAD(, live_subscription) waiting;
	bool is_ticking;
};

#define MAX_TAKES 18

/* What it takes to make a block. There are as many as are in use at once, not one for each CPU. */
struct workbench {
	SLIST_ENTRY(workbench) link;
	struct builder *builder;
	struct buf pages; /* room for a sub-buffer for each take */
	struct take takes[MAX_TAKES];
	size_t take_count;
};

struct live {
	struct source source;
	int tracefs;
	bool may_map;
	ring_creator *create_ring;
	struct clears clears;
	struct formats formats;
	struct task_names tasks;
	struct pump pump;
	pthread_t preloader;
	bool has_preloader;

	pthread_mutex_t lock;
	LIST_HEAD(, live_instance) instances; /* those of instances/ that we have visited */
	uint64_t instance_count;	      /* ever */

	pthread_mutex_t bench_lock;
	SLIST_HEAD(, workbench) spare_benches;
};

static inline struct live_instance *live_instance_of(struct instance *instance)
{
	return container_of(instance, struct live_instance, base);
}

static inline struct live *live_of(const struct live_instance *instance)
{
	return container_of(instance->base.source, struct live, source);
}

static inline bool is_of_last_boot(const struct live_instance *instance, uint32_t clock_epoch)
{
	return instance->last_boot && clock_epoch == LAST_BOOT_CLOCK_EPOCH;
}

/* live.c */

struct instance_settings instance_settings(struct live_instance *instance);
/* The same, after reading the clock and the tracer again. */
struct instance_settings instance_read_settings(struct live_instance *instance);
int instance_read_layout(struct live_instance *instance, struct subbuf_layout *ret,
			 struct error *error);
void live_forget_removed_instances(struct live *live);

/* workbench.c */

size_t workbench_max_takes(const struct subbuf_layout *layout);
/* Comes with a block started for @cpu, and no takes. NULL if out of memory. */
struct workbench *workbench_take(struct cpu_buffer *cpu);
void workbench_return(struct cpu_buffer *cpu, struct workbench *bench);
int workbench_finish(struct cpu_buffer *cpu, struct workbench *bench, struct block **ret);
void workbenches_destroy(struct live *live);

/* cpu_buffer.c. The caller holds cpu->lock, and an @consumer may be NULL, as for log_append(). */

/* Samples the ring, which need not be open, into the ledger, and logs a reset if it finds one. */
int cpu_observe(struct cpu_buffer *cpu, const struct consumer *consumer);
/* Logs what is owed. */
int cpu_flush(struct cpu_buffer *cpu, const struct consumer *consumer);
/* That of the newest entry logged, if it is by the present clock. */
uint64_t cpu_latest_time(const struct cpu_buffer *cpu);

/* Opens the ring, if nobody has, and observes it. */
int cpu_attach(struct cpu_buffer *cpu, const struct subbuf_layout *layout, struct error *error);
void cpu_detach(struct cpu_buffer *cpu);
/* Returns whether it is mapped now. */
bool cpu_map(struct cpu_buffer *cpu);
void cpu_unmap(struct cpu_buffer *cpu);

/* drain.c. The same holds. */

struct drained {
	size_t size;
	bool has_caught_up;
};

/* Moves up to a block from the ring to the log, on behalf of @consumer. */
int cpu_drain(struct cpu_buffer *cpu, const struct consumer *consumer, struct drained *ret);
/* Maps the ring for its streams, unless it was last seen with a large backlog. */
void cpu_follow_mapping(struct cpu_buffer *cpu);

/* follow.c and capture.c: the two kinds of stream. */

int live_follow(struct live_instance *instance, const struct stream_request *request,
		struct stream_set *ret, struct error *error);
int live_capture(struct live_instance *instance, const struct stream_request *request,
		 struct stream_set *ret, struct error *error);
bool subscription_has_more(const struct live_subscription *subscription);

/* pump.c */

int pump_start(struct live *live, struct error *error);
void pump_stop(struct pump *pump);
/* Attaches @cpu, and drains it in the background until as many pump_remove() calls. */
int pump_add(struct pump *pump, struct cpu_buffer *cpu, const struct subbuf_layout *layout,
	     struct error *error);
void pump_remove(struct pump *pump, struct cpu_buffer *cpu);
void pump_wait(struct pump *pump, struct live_subscription *subscription, bool is_impatient,
	       void (*wake)(void *context), void *context);
void pump_cancel(struct pump *pump, struct live_subscription *subscription);

/* status.c */

int live_status(struct instance *base, const struct cpu_set *cpus, struct instance_status *ret,
		struct error *error);
