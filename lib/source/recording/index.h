/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Where a recording's frames were at one moment. It is immutable and shared, and refers to what its
 * segments have found, so its size does not depend on the number of frames.
 */
#pragma once

#include "base/array.h"
#include "source/recording/segment.h"

struct segment_list {
	ARRAY_OF(struct segment *);
};

/* A stream's frames in one segment, or a gap where some are missing. */
struct frame_run {
	uint64_t first; /* the number of its first chunk */
	uint32_t count;
	struct segment *segment; /* NULL for a gap, and so are the next two */
	struct place_table *table;
	struct loss_scan *scan;
	struct frame_place gap;
};

struct stream_frames {
	ARRAY(struct frame_run) runs;
	uint64_t count;
	struct position start; /* of the last entry before them; all zeroes if no mark says */
};

struct recording_index {
	atomic_uint refs;
	uint64_t serial; /* tells it from the recording's other indexes */
	struct segment_list segments;
	const struct stream_ids *ids;
	uint32_t clock_epoch; /* the latest, and its clock and time */
	struct trace_clock clock;
	uint64_t latest_time;
	bool has_lost_start;
	struct stream_frames frames[]; /* as @ids */
};

/*
 * Joins @segments, which are open and scanned. @end is the text of the file of that name, or empty.
 * NULL if out of memory.
 */
struct recording_index *recording_index_create(const struct segment_list *segments, const char *end,
					       const struct stream_ids *ids, struct error_log *log);
void recording_index_unref(struct recording_index *index);

/* The run that has chunk @number. */
const struct frame_run *stream_frames_find(const struct stream_frames *frames, uint64_t number);

static inline const struct frame_place *frame_run_place(const struct frame_run *run,
							uint64_t number)
{
	return run->segment ? &run->table->places[number - run->first] : &run->gap;
}

/* What record_max= has dropped of one of its streams. */
struct forgotten recording_index_forgotten(const struct recording_index *index,
					   const struct stream_frames *frames);
