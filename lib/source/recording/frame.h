/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The layout of a recording, which docs/recording.md describes. A frame holds one block. */
#pragma once

#include "block/builder.h"
#include "source/source.h"

/* Only one with unseen events or samples is of the newest version, which older readers refuse. */
#define RECORDING_VERSION 3
#define RECORDING_PLAIN_VERSION 2
#define RECORDING_TITLE "tracefs-view recording "
#define RECORDING_NUMBERED "\nnumbered: yes\n"
#define RECORDING_SAMPLED_KEY "\nsampled_cpus: "
#define RECORDING_VERSION_FILE "version"
#define RECORDING_FORMATS_FILE "formats"
#define RECORDING_END_FILE "end"
#define RECORDING_WALL_FILE "wall"
#define RECORDING_TASKS_FILE "tasks"
#define RECORDING_UNSEEN_PREFIX "unseen "
#define RECORDING_COVERAGE_FILE "coverage"
#define RECORDING_NAMES_FILE "names"
#define RECORDING_SEGMENT_PREFIX "segment-"

/* What a recorder can have in flight, and so leave unfinished, at the end of its last segment. */
#define RECORDING_MAX_IN_FLIGHT (8 * MIB)

#define FRAME_HEADER_SIZE 64
#define FRAME_EMPTY_SIZE (FRAME_HEADER_SIZE + 8)
#define FRAME_MAX_SIZE (32 * MIB)

struct frame_header {
	uint32_t size; /* with the header */
	uint32_t stream_id;
	uint32_t clock_epoch;
	uint64_t first_time;
	uint64_t base_seq;     /* means nothing unless the recording is numbered */
	uint32_t format_count; /* how much of the formats file applies to it */
};

/* The files that hold the source's texts; NULL for one that is not kept. */
const char *recording_text_file(enum source_text text);

void frame_write(const struct block *block, uint32_t format_count, struct buf *out);

/* Where a stream has got to. Each segment starts with these, since earlier ones may go. */
struct frame_mark {
	struct block_origin origin;
	uint64_t time; /* of the last entry, or 0 if there is none */
	uint64_t seq;
};

void frame_write_mark(const struct frame_mark *mark, struct buf *out);

/* Whether the word at @bytes is how a frame starts. */
bool frame_has_magic(const uint8_t *bytes);

/* False if @bytes cannot be a frame's start. */
bool frame_parse_header(const uint8_t bytes[FRAME_HEADER_SIZE], struct frame_header *ret);

/* The clock is parsed apart, since that would take most of the time of a scan. */
struct trace_clock frame_clock(const uint8_t bytes[FRAME_HEADER_SIZE]);

/* Adds a whole frame to @builder, or if it is damaged, adds a gap and returns false. */
bool frame_read(struct bytes frame, struct builder *builder);

/* The same for what follows the header, which is at least a word. False if it is malformed. */
bool frame_read_content(struct bytes content, struct builder *builder);
