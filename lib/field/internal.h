/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A column's name, parsed. */
#pragma once

#include "block/frame_fields.h"
#include "field/column.h"
#include "source/kernel/architecture.h"
#include "task/fields.h"

enum column_source {
	COLUMN_TIME,
	COLUMN_CPU,
	COLUMN_PID,
	COLUMN_TGID,
	COLUMN_COMM,
	COLUMN_SYSTEM,
	COLUMN_EVENT,
	COLUMN_STACK,
	COLUMN_TEXT,
	COLUMN_FIELD,
	COLUMN_TASK,  /* an attribute that only the store has */
	COLUMN_FRAME, /* a field of the innermost frame */
};

enum suffix {
	SUFFIX_NONE,
	SUFFIX_RAW,
	SUFFIX_HEX,
	SUFFIX_LOG2,
	SUFFIX_BUCKETS,
	SUFFIX_SYM,
	SUFFIX_SYSCALL,
	SUFFIX_ERRNO,
	SUFFIX_COMM,
};

struct column {
	char *name;
	char *field; /* the name without "fields." or a suffix */
	enum column_source source;
	const struct task_field *task_field;
	const struct frame_field *frame_field;
	struct task_store *tasks; /* borrowed, and may be NULL */
	bool shows_unknown;	  /* a task that lacks it has a cell all the same */
	enum suffix suffix;
	uint64_t bucket_size;
	const struct architecture *architecture;	/* for .syscall and .errno; may be NULL */
	const struct architecture *compat_architecture; /* for .syscall; may be NULL */
	unsigned int stacks;				/* a mask of enum stack_kind */
	struct wall_clock *wall;			/* NULL but under time=wall */
	bool is_duration;
	bool is_key;
};

/* Whether @field is a length of time, by the trace's clock. */
static inline bool field_is_duration(const struct event_type *type, const struct field *field)
{
	return event_type_is_span(type) &&
	       (!strcmp(field->name, "duration") || !strcmp(field->name, "self"));
}
