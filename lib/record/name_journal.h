/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Writes a recording's file of objects and their names. All zeroes has written nothing. */
#pragma once

#include "block/block.h"
#include "decode/symbols/object_usage.h"
#include "record/journal.h"

struct name_journal {
	struct journal file;
	struct object_usage usage;
	size_t first_count; /* of its uses, when the file last started afresh */
};

void name_journal_deinit(struct name_journal *journal);

/* Names the frames of the user stacks in @block, which goes in the segment of that number. */
int name_journal_add(struct name_journal *journal, struct objects *objects,
		     const struct block *block, uint64_t segment);

/*
 * Appends the names that are new. Once the file is over @max_size, unless that is 0, it starts
 * afresh with those that the segments from @first_segment on need.
 */
int name_journal_write(struct name_journal *journal, int dir, uint64_t max_size,
		       uint64_t first_segment);
