/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The parts of the live source. Locks are taken in this order: live.lock, pump.lock,
 * cpu_buffer.lock, and last any one of the rest.
 */
#pragma once

#include "block/builder.h"
#include "log/log.h"
#include "source/live/formats.h"
#include "source/live/live.h"
#include "source/live/ring.h"
#include "source/live/tasks.h"

/* How often the rings are drained while a reader waits: when events are coming, and when not. */
#define TICK (10 * MSEC)
#define QUIET_TICK (20 * MSEC)

/* What the kernel's counters said when we had last accounted for everything. */
struct ledger {
	bool is_open;
	uint64_t read;
	uint64_t overrun;
	uint64_t dropped;
	uint64_t written;
	uint64_t drops_due; /* to be told once @read has reached @drops_after */
	uint64_t drops_after;
	bool overrun_is_partial; /* some of the overruns before we came are yet to be flagged */
	bool owes_gap;		 /* memory ran out, and a block was lost */
};

struct cpu_buffer {
	struct live_instance *instance;
	uint32_t number;
	struct log log;
	LIST_ENTRY(cpu_buffer) followed_link; /* these two are under pump.lock */
	unsigned int follower_count;

	pthread_mutex_t lock;
	unsigned int ring_users;
	struct ring ring;
	struct ledger ledger;
	struct block_origin origin;
	struct position last;	      /* of the newest entry logged */
	struct position raw_position; /* under the instance's lock */

	uint64_t empty_at;
	uint64_t backlog_read_at; /* when a reader last drained, and left some */
	uint64_t written_at_tick;
	uint64_t stats_at;
	uint64_t reset_at;
	uint64_t shared_at; /* when another consumer was last noticed */
	uint64_t checked_hint_at;
	uint64_t trickle_since;
	unsigned int trickle_count;
};

struct live_instance {
	struct instance base;
	LIST_ENTRY(live_instance) link;
	atomic_uint refs;
	int dir;
	ino_t inode;

	pthread_mutex_t lock;
	struct trace_clock clock;
	uint32_t era;

	_Atomic uint64_t backlog_at; /* when a drain last stopped short of the writer */
	_Atomic uint64_t cleared_at; /* when somebody last wrote to trace or trace_clock */
	unsigned int followed_count; /* these two are under pump.lock */
	int watches[2];

	size_t cpu_count;
	struct cpu_buffer cpus[]; /* by rising number */
};

/* A reader of endless tracks. */
struct live_subscription {
	struct subscription base;
	struct live_instance *instance;
	struct audience audience;
	struct buf tracks; /* of struct followed_track * */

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

/* What it takes to make a block. There are as many as are in use at once, not one for each CPU. */
struct workbench {
	SLIST_ENTRY(workbench) link;
	struct builder *builder;
	struct buf page;
};

struct live {
	struct source source;
	int tracefs;
	bool may_map;
	struct store store;
	struct formats formats;
	struct task_names tasks;
	struct pump pump;
	pthread_t preloader;
	bool has_preloader;

	pthread_mutex_t lock;
	LIST_HEAD(, live_instance) instances; /* those of instances/ that we have visited */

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

/* live.c */

struct block_origin instance_clock(struct live_instance *instance, uint32_t cpu);
/* The same, after reading trace_clock; a change starts a new era. */
struct block_origin instance_read_clock(struct live_instance *instance, uint32_t cpu);
int instance_read_layout(struct live_instance *instance, struct subbuf_layout *ret,
			 struct error *error);
void live_forget_removed_instances(struct live *live);

/* workbench.c */

/*
 * Comes with a block started for @cpu, and room for a sub-buffer in @page. NULL if out of
 * memory.
 */
struct workbench *workbench_take(struct cpu_buffer *cpu);
void workbench_return(struct cpu_buffer *cpu, struct workbench *bench);
int workbench_finish(struct cpu_buffer *cpu, struct workbench *bench, struct block **ret);
void workbenches_destroy(struct live *live);

/* drain.c. The caller holds cpu->lock. */

/* Opens the ring, if nobody has, and notices a reset since we last looked. */
int cpu_attach(struct cpu_buffer *cpu, const struct subbuf_layout *layout, bool consumes,
	       struct error *error);
void cpu_detach(struct cpu_buffer *cpu);

struct drained {
	size_t size;
	bool has_caught_up;
};

/* Moves up to a block from the ring to the log, on behalf of @audience, which may be NULL. */
int cpu_drain(struct cpu_buffer *cpu, const struct audience *audience, struct drained *ret);

/* The count of the overruns that have not been reported, as of @overrun. */
uint64_t ledger_unreported(const struct ledger *ledger, uint64_t overrun);

/* follow.c and freeze.c: the two kinds of track. */

int live_follow(struct live_instance *instance, const struct track_request *request,
		struct track_set *ret, struct error *error);
int live_freeze(struct live_instance *instance, const struct track_request *request,
		struct track_set *ret, struct error *error);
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
