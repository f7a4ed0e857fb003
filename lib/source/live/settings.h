/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Tracks as much of how an instance is set up as its readers depend on. Any thread may call
 * anything here, with a CPU's lock held or not.
 */
#pragma once

#include "source/live/last_boot.h"
#include "source/types.h"

struct instance_settings {
	struct trace_clock clock;
	char tracer[32];
	uint32_t subbuf_size;
	uint32_t clock_epoch;
	uint64_t changes; /* to any of these, which resets the rings */
};

struct settings_tracker {
	/* The instance owns these, and they are never replaced. */
	int dir;
	struct last_boot *last_boot; /* if it held that boot's trace when we came */
	struct type_set *met_types;
	struct wall_clock *wall;
	struct task_feed *tasks;
	struct scope *scope; /* of a started trace; otherwise NULL */

	pthread_mutex_t lock;
	struct instance_settings settings;
};

/* What they were when last read. */
struct instance_settings settings_get(struct settings_tracker *tracker);
/* Reads the clock and the tracer again. */
struct instance_settings settings_read(struct settings_tracker *tracker);
/* Reads the clock again, and gives its epoch. */
int settings_read_clock(struct settings_tracker *tracker, uint32_t *ret);
void settings_note_subbuf_size(struct settings_tracker *tracker, uint32_t size);

static inline bool is_of_last_boot(const struct settings_tracker *tracker, uint32_t clock_epoch)
{
	return tracker->last_boot && clock_epoch == LAST_BOOT_CLOCK_EPOCH;
}
