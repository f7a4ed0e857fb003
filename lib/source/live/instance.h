/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * An instance of the running kernel, with a buffer for each of its CPUs. It is reference-counted,
 * and may outlive its directory in tracefs. Any thread may call anything here.
 */
#pragma once

#include "source/live/cgroup_watcher.h"
#include "source/live/clears.h"
#include "source/live/cpu_buffer.h"
#include "source/live/wall_watcher.h"
#include "source/sampling/samples.h"

/* What the instances of a source share. It outlives them. */
struct instance_context {
	struct source *source;
	struct builder_pool *builders;
	struct clears *clears;
	bool may_map;
	ring_creator *create_ring;	   /* NULL for the kernel's own */
	struct wall_watcher *wall_watcher; /* only for the kernel's own rings */
	struct sampler_thread *sampler_thread;
};

struct live_instance {
	struct instance base;
	atomic_uint refs;
	int dir;
	ino_t inode;
	struct cpu_group group;
	struct type_set met_types;
	struct task_feed task_feed;
	struct wall_watch wall_watch;
	uint64_t first_run; /* of its sequence numbers */
	bool is_read_once;

	_Atomic(struct samples *) samples; /* NULL until it is first to be sampled */
	struct sampler_thread *sampler_thread;
	_Atomic(struct cgroup_watcher *) cgroup_watcher; /* NULL until a path asks for cgroups */

	/* Optional: called once the last reference has gone, and every ring is closed. */
	void (*release)(void *context);
	void *release_context;

	pthread_mutex_t lock;
	struct position *raw_positions; /* one for each of @cpus */

	size_t cpu_count;
	struct cpu_buffer cpus[]; /* by rising number */
};

static inline struct live_instance *live_instance_of(struct instance *instance)
{
	return container_of(instance, struct live_instance, base);
}

/* Takes @dir, and gives one reference. No two instances of a source have the same @serial. */
int live_instance_create(const struct instance_context *context, int dir, const char *name,
			 uint64_t serial, struct live_instance **ret);

/*
 * For an instance that has been removed. Directories may refer to it for a long time yet, so its
 * blocks are dropped now.
 */
void live_instance_abandon(struct live_instance *instance);

int live_instance_read_layout(struct live_instance *instance, struct subbuf_layout *ret,
			      struct error *error);

/* The clock's reading, from one of @cpus, or 0. */
uint64_t live_instance_read_now(struct live_instance *instance, const struct cpu_set *cpus);

/* These are source_ops. */
void live_instance_ref(struct instance *base);
void live_instance_unref(struct instance *base);
struct symtab *live_instance_symtab(struct instance *base, uint32_t oldest, uint32_t newest);
int live_instance_watch_cgroups(struct instance *base, struct error *error);
struct position live_instance_raw_position(struct instance *base, uint32_t cpu);
void live_instance_advance_raw(struct instance *base, struct position position);
