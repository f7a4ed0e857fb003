/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * What the kernel's encoding cannot say: each gap's cause and time, and the names that tasks had at
 * the time. An exported sub-buffer has them in its unused end, which other readers ignore.
 */
#pragma once

#include "block/builder.h"

/*
 * A line of header_event, in a file whose sub-buffers have notes. Without it, their unused ends
 * hold stale bytes.
 */
#define NOTES_SIGNATURE "# tracefs-view notes 1\n"

#define NOTES_MAX_TASKS 64

struct notes {
	const struct item *gaps; /* those before the sub-buffer's events */
	size_t gap_count;
	const struct task *tasks[NOTES_MAX_TASKS];
	size_t task_count;
};

size_t notes_size(size_t gap_count, size_t task_count);

/* Writes the last notes_size() bytes of @page. */
void notes_write(const struct subbuf_layout *layout, const struct notes *notes, uint8_t *page);

/* As builder_add_subbuf(), but takes gaps and names from the notes if there are any. */
void builder_add_noted_subbuf(struct builder *builder, const struct subbuf_layout *layout,
			      const uint8_t *page);
