/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A part of a file, on its way from a range of events to bytes. */
#pragma once

#include <sys/queue.h>

#include "query/range.h"

/* The steps that pieces take in order. One piece may take the second while the next takes the
 * first. */
enum turn {
	TURN_STAGES,
	TURN_SINK,
	TURN_COUNT,
};

/* All zeroes is an empty piece. It can be used again and again. */
struct piece {
	struct buf text;
	uint64_t offset; /* where @text starts and ends, in a measured document */
	uint64_t end;

	/* The document's. */
	uint64_t number;
	const char *kept; /* its text, if it is of the document's head or tail */
	bool is_last; /* an empty one, at which stages and ordered sinks give what they have kept */
	bool is_truncated; /* a gap on each CPU takes the place of its events, and of all after them
			    */
	enum turn turn;	   /* its next; TURN_COUNT if it has none left */
	uint32_t stream;   /* that of its first run */
	struct range range;
	struct batch batch;
	struct positions positions;

	/* The pipeline's, the read-ahead's and the pool's. */
	TAILQ_ENTRY(piece) turn_link;
	TAILQ_ENTRY(piece) link;
	bool is_rendered;
	size_t charge;
};

TAILQ_HEAD(piece_list, piece);
