/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds where a file will end, before it is read, so that its last token can resume from there. */
#pragma once

#include "reader/merge.h"
#include "reader/sieve.h"

struct file_end_search {
	struct source *source;
	const struct merge *merge; /* of numbered tracks that end, and yet to be read */
	struct sieve *sieve;	   /* may be NULL */
	struct address_book *book;
	const struct token *resumed; /* NULL unless it reads forward from one */
};

/* Sets @batch's last and has_only_gaps, as they are to be in each of the file's batches. */
int file_end_find(const struct file_end_search *search, struct batch *batch);
