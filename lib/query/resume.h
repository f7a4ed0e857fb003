/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The gaps that a reader starts with, when it asks for more than a stream holds.
 *
 * A stream's own gaps count from the event before them. A reader that resumes may have been given
 * some of those events, from a copy of the ring, so its gaps are counted again from where it
 * stopped, up to the first event that it gets.
 */
#pragma once

#include "block/cpu_stream.h"

/* What a reader keeps. Both ends are inclusive. */
struct bounds {
	struct position lower;
	struct position upper;
	bool upper_is_time; /* then a gap that reaches back across it is kept too */
};

enum resume_mode {
	RESUME_NONE,
	RESUME_SINCE,	/* the lower bound is a time that was asked for */
	RESUME_BY_TIME, /* it has had the events up to @told, or else @after, but without numbers */
	RESUME_BY_SEQUENCE, /* it has had, or been told of, everything up to @told */
};

struct resume {
	enum resume_mode mode;
	struct position after;
	struct position told;
	ARRAY(struct timed_gap) gaps; /* until they are taken */
};

/* Accounts for what came before @stream's first block. It may move the lower bound. */
int resume_start(struct resume *resume, const struct cpu_stream *stream, struct bounds *bounds);

/*
 * Takes over the gaps of @block from entry @begin on, and moves the lower bound past them. The mode
 * becomes RESUME_NONE if anything of the block is left. If it fails, nothing has changed.
 */
int resume_scan(struct resume *resume, const struct block *block, uint32_t begin,
		struct bounds *bounds);

/* Gives a block of the gaps so far, or NULL if there are none. If it fails, they stay. */
int resume_take_gaps(struct resume *resume, const struct cpu_stream *stream, struct block **ret);
