/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The innermost frame of an event's stacks as its fields: stack.function and the like. */
#pragma once

#include "block/stack.h"

#define FRAME_FIELD_PREFIX "stack."

struct frame_field {
	const char *name; /* without FRAME_FIELD_PREFIX */
	const char *description;
	const char *(*read)(const struct stack_frame *frame); /* NULL if it is unknown */
};

extern const struct frame_field_table {
	const struct frame_field *items;
	size_t count;
} frame_fields;

/* @name may have FRAME_FIELD_PREFIX. NULL if there is none such. */
const struct frame_field *frame_field_named(const char *name);

/* The tracing's own frames are passed over. *@ret is NULL if there is no other. */
int stacks_innermost(struct stacks stacks, struct frame_table *table,
		     const struct stack_frame **ret);

/* It is not escaped, and lasts as long as @frame. NULL if it is unknown, as when @frame is NULL. */
static inline const char *frame_field_read(const struct frame_field *field,
					   const struct stack_frame *frame)
{
	return frame ? field->read(frame) : NULL;
}
