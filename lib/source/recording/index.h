/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Where a recording's frames were at one moment. Immutable and shared. */
#pragma once

#include "source/recording/frame.h"

struct frame_place {
	uint64_t first_time;
	uint32_t clock_epoch;
	int fd;
	uint32_t segment;
	uint32_t offset;
	uint32_t size; /* 0 stands for frames that are missing */
};

struct cpu_frames {
	struct buf places;     /* of struct frame_place */
	struct position start; /* of the last entry before them; all zeroes if no mark says */
};

struct recording_index {
	atomic_uint refs;
	uint64_t fingerprint;
	struct buf fds; /* the segments stay readable while they are open, even once deleted */
	struct cpu_set cpus;
	struct cpu_frames *frames; /* by CPU */
	size_t cpu_limit;
	struct block_origin latest;
	uint64_t latest_time;
	bool has_lost_start;
};

/* Gives a reference to @previous, which may be NULL, if nothing has changed since. */
int recording_index_take(int dir, const struct cpu_set *cpus, struct recording_index *previous,
			 struct error_log *log, struct recording_index **ret);
struct recording_index *recording_index_ref(struct recording_index *index);
void recording_index_unref(struct recording_index *index);
