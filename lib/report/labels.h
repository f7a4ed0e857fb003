/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A row as the frames of a flame graph: a label for each key, and a stack's outermost first. */
#pragma once

#include "report/report.h"

struct label {
	struct text name;
	bool is_of_stack;
};

struct labels {
	ARRAY_OF(struct label);
};

/* For both folded and flamegraph.svg. */
struct grouping_defaults labels_defaults(const struct query *query);

/* Replaces @labels with those of @row, of which there is at least one. */
int labels_of_row(const struct table *table, const struct row *row, struct labels *labels);

/*
 * Appends a name as valid UTF-8, and never as nothing. Controls, and any of the ASCII characters in
 * @reserved, are escaped as in text.
 */
void label_add_name(const struct row *row, struct text name, const char *reserved, struct buf *out);
