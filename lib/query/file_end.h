/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Notes where a file will end, before it is read, so that its last token can resume from there. */
#pragma once

#include "query/search.h"

/* As in each of the file's batches. */
struct file_end_tokens {
	struct token last;
	bool has_only_gaps;
};

/*
 * @file has numbered streams that end, and is yet to be read; @search has looked for its last
 * event. @resumed is NULL unless it reads forward from a token.
 */
int file_end_note(struct source *source, const struct cutter *file, const struct search *search,
		  const struct token *resumed, struct file_end_tokens *ret);
