/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A part of a file, on its way from a range of events to bytes. */
#pragma once

#include <sys/queue.h>

#include "query/range.h"

/*
 * The steps that pieces take in order. One piece may take the second while the next takes the
 * first.
 */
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

	/* The document uses these. */
	uint64_t number;
	const char *kept; /* its text, if it is of the document's head or tail */
	bool is_last;	  /* an empty piece, at which stages and ordered sinks flush */
	/*
	 * The answer ends here: a gap on each CPU takes the place of this piece's events and all
	 * later ones.
	 */
	bool is_truncated;
	enum turn turn;	 /* its next turn; TURN_COUNT if it has none left */
	uint32_t stream; /* the stream of its range's first run */
	struct range range;
	struct batch batch;
	void *digest; /* the sink's, which owns it */
	struct positions positions;

	/* The pipeline, the read-ahead and the buffer pool use these. */
	TAILQ_ENTRY(piece) turn_link;
	TAILQ_ENTRY(piece) link;
	bool is_rendered;
	size_t charge;
};

TAILQ_HEAD(piece_list, piece);
