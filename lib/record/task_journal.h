/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Writes a recording's file of its tasks' histories. All zeroes has written nothing. */
#pragma once

#include "record/journal.h"
#include "source/source.h"

struct task_journal {
	struct journal file;
	uint64_t serial; /* of the store, at the last write */
	unsigned int unseen;
};

/*
 * Appends what is new in @instance's store, if the trace has task events. Once the file is over
 * @max_size, unless that is 0, it starts afresh with what the store still has.
 */
int task_journal_write(struct task_journal *journal, struct instance *instance, int dir,
		       uint64_t max_size);
