/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What a document holds, for the files that implement document.h. */
#pragma once

#include "exec/document.h"
#include "exec/partials.h"
#include "exec/spool.h"

enum pass {
	PASS_ENDLESS,
	PASS_MEASURING,
	PASS_MEASURED, /* there is nothing to measure, and only document_finish() is left */
	PASS_READING,
};

struct document {
	struct buf head;
	struct buf tail;
	enum pass pass;

	struct store *store;
	struct reader *reader; /* NULL if there are no events, or no more need of it */
	struct stage *stages;
	const struct sink *sink;
	void *state;
	bool has_started;
	void *bookmark; /* where the reader was before the sink's survey */
	struct partials partials;
	bool is_awaited;
	bool is_spooled;
	unsigned int view_stacks;  /* those that stack= names */
	unsigned int added_stacks; /* those that become items, after their events */

	/* Only the thread that is cutting uses these. */
	uint64_t next_number;
	uint64_t next_offset;
	uint64_t cuts_in_a_row;
	size_t charge; /* the reader's memory, as counted against frozen_max= */

	/*
	 * Only the thread that has the stages' turn sets these, or with no stages, the one that
	 * cuts.
	 */
	atomic_bool has_ended;		    /* no piece is needed after those that have been cut */
	bool is_flushing;		    /* the stages have had the last batch */
	struct block_origin reached_origin; /* of the latest item */
	uint64_t reached_time;

	struct index_cache *cache;
	struct buf key; /* its name in @cache; empty if it cannot be cached */

	pthread_mutex_t lock; /* for these, while measuring */
	struct piece_index *index;
	struct spool spool;
	uint64_t *stream_sizes;
};

/* Whether a stage or the sink remembers earlier batches, and so must see them in order. */
static inline bool document_has_state(const struct document *document)
{
	return document->stages || document->sink->is_ordered;
}

/* Whether @piece is made from events, and not copied from text that has been kept. */
static inline bool document_has_range(const struct document *document, const struct piece *piece)
{
	return document->pass != PASS_READING || (!piece->kept && !document->is_spooled);
}
