/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A stack as data: frames, each a place in an object. A frame table interns them, so that each
 * distinct frame is named once. One thread at a time may use a table.
 */
#pragma once

#include "base/hash_map.h"
#include "decode/record.h"
#include "decode/symbols/objects.h"
#include "decode/symbols/symtab.h"

/* In both of these, an offset is an address. */
extern const struct object kernel_object, unknown_user_object;

#define OFFSET_UNKNOWN UINT64_MAX

struct stack_frame {
	/* In a program's file, a caller's is that of its call's last byte. It may be
	 * OFFSET_UNKNOWN. */
	uint64_t offset;
	const struct object *object;
	/* Its function, or else its place. It ends with a NUL, and may have any other byte. */
	const char *name;
	uint32_t name_len;
	bool is_of_tracing; /* see tracing_code.h */
};

/* Appends its name, with control bytes escaped. */
void frame_print(const struct stack_frame *frame, struct buf *out);

/* FILE:LINE, or NULL if no debug data says. It lasts as long as the frame. */
const char *frame_line(const struct stack_frame *frame);

/* All zeroes is an empty stack. It borrows its frames. */
struct stack {
	const struct stack_frame **frames; /* innermost first */
	size_t depth;
	size_t capacity;
};

void stack_deinit(struct stack *stack);
#define auto_stack __attribute__((cleanup(stack_deinit)))

/* Prints each frame, with a newline between each two. */
void stack_print_lines(const struct stack *stack, struct buf *out);

/* All zeroes is a table that has yet to be reset. */
struct frame_table {
	struct hash_map frames;
	struct interned_frame *
		*recent; /* some of those, where they are quicker to find; may be NULL */
	struct symtab *symtab;
	struct symtab_usage *usage;
};

/*
 * Frees every frame, and names new ones by @symtab, which must outlive them. Lookups are noted in
 * @usage, unless that is NULL.
 */
void frame_table_reset(struct frame_table *table, struct symtab *symtab,
		       struct symtab_usage *usage);

/* Whether it is time to reset it. It takes more frames meanwhile. */
bool frame_table_is_full(const struct frame_table *table);

/*
 * Appends the frames of @record, whose type is a stack, to @stack: one for each of its
 * stack_addresses(), and then [truncated] if it was.
 */
int stack_add_record(struct stack *stack, const struct record *record, struct frame_table *table);

/* The same, but each frame is named by its address, and there is no [truncated]. */
int stack_add_addresses(struct stack *stack, const struct record *record,
			struct frame_table *table);

/*
 * Whether a stack may begin with the code that recorded it. A sample's does not: if it lands in
 * such code, that is where the time went.
 */
static inline bool stack_may_show_tracing(const struct event_type *type)
{
	return type->stack == STACK_KERNEL && !type->is_part;
}

/* The first frame of @record that is not of that code. *@ret is NULL if there is none. */
int stack_innermost(const struct record *record, struct frame_table *table,
		    const struct stack_frame **ret);
