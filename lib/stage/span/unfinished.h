/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Counts the spans that are open or unpaired, for the end of a summary. Views judge only records,
 * so if the path has any, each such span is written as one, judged, and dropped.
 */
#pragma once

#include "query/reader.h"
#include "stage/span/writer.h"
#include "stage/stage.h"

/* One that the views have yet to judge. */
struct uncounted_span {
	uint64_t duration;
	enum span_outcome outcome;
};

struct unfinished_counter {
	struct unfinished figures; /* since they were last taken */

	struct stage *views; /* NULL if every span passes */
	struct span_writer writer;
	struct batch written, kept;
	ARRAY(struct uncounted_span) uncounted; /* one for each item of @written */
};

/* Even if it fails, deinit it. */
int unfinished_init(struct unfinished_counter *counter, struct reader *reader, uint32_t cpu_count,
		    struct error *error);
void unfinished_deinit(struct unfinished_counter *counter);

/* @layout is needed only if the counter has views. */
int unfinished_add(struct unfinished_counter *counter, const struct span *span,
		   enum span_outcome outcome, const struct span_layout *layout,
		   const struct block_origin *origin, struct symtab *symtab);

/* Appends to @out the figures so far, if there are any, as of @time, and starts again. */
int unfinished_report(struct unfinished_counter *counter, uint64_t time, struct batch *out);
