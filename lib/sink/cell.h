/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the cells of tables and summaries look like in each form. */
#pragma once

#include "decode/print/field_text.h"
#include "sink/sink.h"

/*
 * Rewrites what @out has from @start on as a valid cell. In JSON that is a number, a string or
 * null. No form lets a terminal control through. CSV keeps newlines and tabs, as its readers
 * expect.
 */
void cell_finish(enum sink_form form, enum cell_kind kind, struct buf *out, size_t start);

/* Whether @text could be taken for one of our own rows, such as [lost]. */
bool looks_like_a_mark(const char *text, size_t len);
/* Changes the cell from @start on, if it looks like such a row. Call it before cell_finish(). */
void cell_disown_mark(enum sink_form form, struct buf *out, size_t start);

/* For AS_CSV and AS_TSV. */

static inline char cell_separator(enum sink_form form)
{
	return form == AS_CSV ? ',' : '\t';
}

static inline const char *row_end(enum sink_form form)
{
	return form == AS_CSV ? "\r\n" : "\n";
}
