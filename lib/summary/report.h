/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An aggregator's groups as they are written out, and what the files' forms have in common. */
#pragma once

#include "sink/sink.h"
#include "summary/aggregator.h"

/* Each row of a histogram repeats its keys, so the limits on groups do not bound the text. */
#define REPORT_MAX_SIZE (256 * MIB)

struct report {
	const struct aggregator *aggregator;
	const struct query *query;
	enum sink_form form;
	const char *time; /* the start of its interval, under every=; else NULL */
	struct ranking groups;
	struct buf *out;
};

/* What tells one file from another. */
struct report_kind {
	struct aggregation (*defaults)(const struct query *query);
	enum stats_detail detail;
	void (*write_header)(const struct report *report); /* for CSV and TSV */
	void (*write)(const struct report *report);
};

extern const struct report_kind summary_report, histogram_report, folded_report, flamegraph_report;

static inline bool report_is_too_large(const struct report *report)
{
	return report->out->len > REPORT_MAX_SIZE;
}

/* Appends @value, with a unit if it is a duration and this is text. */
void report_add_value(const struct report *report, struct wide value);

/* Takes the next frame, innermost first, from a stack. Its text is NULL after the last. */
struct cell cell_next_frame(struct cell *stack);

/* Append "12 events", or "1 span". */
void report_add_count(const struct report *report, uint64_t count, const char *noun);
void report_add_lost(const struct report *report);
void report_add_unpaired(const struct report *report);
/* Appends how far the figures of an inexact ranking can be off. */
void report_add_inexact(const struct report *report);

/* Appends "12 events lost, 1 span unpaired", or whichever half there is to say. */
void report_add_losses(const struct report *report);
