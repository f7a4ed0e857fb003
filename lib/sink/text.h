/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The parts of a trace_pipe line, for the formats that are made of them. */
#pragma once

#include "sink/format.h"
#include "sink/task_texts.h"

/* What consecutive lines have in common. Zeroed but for @symtab, it lasts for one batch. */
struct prefix_cache {
	struct symtab *symtab;
	uint64_t second_start; /* in nanoseconds */
	uint64_t second_end;
	uint8_t second_len;
	char second[47];
	bool forces_seconds;	   /* for a clock that has a rate */
	bool shows_tgid;	   /* where it is known, as under record-tgid */
	struct wall_printer *wall; /* NULL but for times of day */
	struct task_texts tasks;
};

/* From the task's name to the ": " after the time. */
void text_add_prefix(struct prefix_cache *cache, struct item item, struct buf *out);

/* A gap's line, with its newline. */
void text_add_gap(struct item item, struct buf *out);
