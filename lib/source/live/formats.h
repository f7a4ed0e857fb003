/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Keeps the catalog in step with the running kernel. A format is read when its id is first met, and
 * again once in a while, since a probe or module that replaces another may get its id. For an id
 * that has no format, all are read, once for each change in the kernel's events. Thread-safe.
 */
#pragma once

#include "source/types.h"

struct formats {
	struct source *source;
	int tracefs;
	struct type_set met_types; /* in any ring */

	/* It is held for one format at a time. The atomics are read without it. */
	pthread_mutex_t lock;
	atomic_uint is_checked[(UINT16_MAX + 1) / 32]; /* by id */
	_Atomic uint64_t checked_since;
	uint64_t modules_hash;

	/* It is held for a whole search, so only a new id takes it, before any other lock. */
	pthread_mutex_t search_lock;
	atomic_bool has_fallen_behind;
	bool has_loaded_all;
	uint64_t loaded_hash; /* event_set_hash(), just before all formats were last read */
};

void formats_init(struct formats *formats, struct source *source, int tracefs);

/* Something may have changed: check each id again when it is next met. */
void formats_expire(struct formats *formats);

/*
 * A want of descriptors or memory can leave blocks without their formats. This reads those, and
 * fails if it still cannot, so that no reader shows such events as unknown.
 */
int formats_catch_up(struct formats *formats);

/*
 * Makes the catalog right for @id, which is in the ring of the instance at @dir. NULL if it has no
 * format.
 */
const struct event_type *formats_meet(struct formats *formats, int dir, uint16_t id);

/* Reads an event's format now, whether or not it has been met. */
int formats_load(struct formats *formats, const char *system, const char *name,
		 const struct event_type **ret);
