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
	uint64_t offset; /* may be OFFSET_UNKNOWN */
	const struct object *object;
	const char *name; /* its function, or else its address; it ends with a NUL */
	uint32_t name_len;
};

/* All zeroes is an empty stack. It borrows its frames. */
struct stack {
	const struct stack_frame **frames; /* innermost first */
	size_t depth;
	size_t capacity;
};

void stack_deinit(struct stack *stack);
#define auto_stack __attribute__((cleanup(stack_deinit)))

/* Appends the frames' names, with a newline between each two. */
void stack_print_lines(const struct stack *stack, struct buf *out);

/* All zeroes is a table that has yet to be reset. */
struct frame_table {
	struct hash_map frames;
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

/* Appends the frames of @record, whose type is a stack, to @stack. */
int stack_add_record(struct stack *stack, const struct record *record, struct frame_table *table);
