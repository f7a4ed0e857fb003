/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds where a file will end, before it is read, so that its last token can resume from there. */
#pragma once

#include "query/event_filter.h"
#include "query/merge.h"

struct file_end_search {
	struct source *source;
	const struct merge *merge;	   /* of numbered streams that end, and yet to be read */
	struct event_filter *event_filter; /* may be NULL */
	struct symtab *symtab;
	const struct token *resumed; /* NULL unless it reads forward from one */
};

/* Sets @batch's last and has_only_gaps, as they are to be in each of the file's batches. */
int file_end_find(const struct file_end_search *search, struct batch *batch);
