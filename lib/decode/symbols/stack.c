// SPDX-License-Identifier: LGPL-2.1-or-later
#include "decode/symbols/stack.h"

#include "base/array.h"
#include "base/digits.h"

#define MAX_FRAMES 16384

/* What the kernel records in place of an address in a trampoline of ftrace. */
#define FTRACE_TRAMPOLINE_MARKER INT32_MAX

/* A frame's key is its offset and its object. */
#define KEY_SIZE offsetof(struct stack_frame, name)

struct interned_frame {
	struct hash_link link;
	struct stack_frame frame;
	char address[sizeof("0x") + DIGITS_ROOM]; /* its name, if it has no other */
};

const struct object kernel_object = { "[kernel]", .is_kernel = true };
const struct object unknown_user_object = { "[unknown]", .is_kernel = false };

void stack_deinit(struct stack *stack)
{
	free(stack->frames);
	*stack = (struct stack){ 0 };
}

void stack_print_lines(const struct stack *stack, struct buf *out)
{
	for (size_t i = 0; i < stack->depth; i++) {
		if (i)
			buf_add_char(out, '\n');
		buf_add(out, stack->frames[i]->name, stack->frames[i]->name_len);
	}
}

void frame_table_reset(struct frame_table *table, struct symtab *symtab, struct symtab_usage *usage)
{
	hash_map_clear(&table->frames, free);
	table->symtab = symtab;
	table->usage = usage;
}

bool frame_table_is_full(const struct frame_table *table)
{
	return hash_map_count(&table->frames) > MAX_FRAMES;
}

static const char *name_kernel_frame(const struct frame_table *table, struct interned_frame *new)
{
	uint64_t address = new->frame.offset;
	struct symbol symbol;

	if (address == FTRACE_TRAMPOLINE_MARKER)
		return "[FTRACE TRAMPOLINE]";
	if (symtab_symbol(table->symtab, table->usage, address, &symbol))
		return symbol.name;
	if (!address)
		return "0";
	*put_hex(put_literal(new->address, "0x"), address, 1) = '\0';
	return new->address;
}

static const char *name_user_frame(struct interned_frame *new, struct abi abi)
{
	char *end = put_hex(put_literal(new->address, "<"), new->frame.offset, 2 * abi.long_size);

	*put_literal(end, ">") = '\0';
	return new->address;
}

/* NULL if out of memory. */
static const struct stack_frame *intern(struct frame_table *table, struct stack_frame wanted,
					struct abi abi)
{
	struct interned_frame *found = hash_map_find(&table->frames, &wanted, KEY_SIZE), *new;

	if (likely(found))
		return &found->frame;
	new = malloc(sizeof(*new));
	if (!new)
		return NULL;
	new->frame = wanted;
	if (wanted.object->is_kernel)
		new->frame.name = name_kernel_frame(table, new);
	else
		new->frame.name = name_user_frame(new, abi);
	new->frame.name_len = strlen(new->frame.name);
	if (hash_map_add(&table->frames, &new->link, &new->frame, KEY_SIZE)) {
		free(new);
		return NULL;
	}
	return &new->frame;
}

int stack_add_record(struct stack *stack, const struct record *record, struct frame_table *table)
{
	const struct object *object =
		record->type->stack == STACK_USER ? &unknown_user_object : &kernel_object;
	struct bytes addresses = stack_addresses(record);
	struct abi abi = record->type->abi;
	size_t count = addresses.len / abi.long_size;

	if (stack->capacity - stack->depth < count &&
	    !array_grow(&stack->frames, &stack->capacity, stack->depth, count,
			sizeof(const struct stack_frame *)))
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		uint64_t address =
			load_uint(abi, addresses.data + i * abi.long_size, abi.long_size);
		const struct stack_frame *frame =
			intern(table, (struct stack_frame){ address, .object = object }, abi);

		if (!frame)
			return -ENOMEM;
		stack->frames[stack->depth++] = frame;
	}
	return 0;
}
