// SPDX-License-Identifier: LGPL-2.1-or-later
#include "field/frames.h"

#include "decode/symbols/stack_record.h"

typedef int frame_adder(struct stack *stack, const struct record *record,
			struct frame_table *table);

static int add_frames(struct printer *printer, struct item item, frame_adder *add,
		      struct stack *stack)
{
	struct record record;

	if (!item.block)
		return 0;
	record = item_record(item);
	return add(stack, &record, printer_frames(printer));
}

static int read_with(struct printer *printer, struct stacks stacks, frame_adder *add,
		     struct stack *stack)
{
	stack->depth = 0;
	return add_frames(printer, stacks.kernel, add, stack) ?:
		       add_frames(printer, stacks.user, add, stack);
}

int frames_read(struct printer *printer, struct stacks stacks, struct stack *stack)
{
	return read_with(printer, stacks, stack_add_record, stack);
}

int frames_read_callers(struct printer *printer, struct stacks stacks, struct stack *stack)
{
	int err = frames_read(printer, stacks, stack);
	size_t count = 0;

	if (err || !stack->depth || !stacks.kernel.block ||
	    !stack_may_show_tracing(item_record(stacks.kernel).type))
		return err;
	while (count < stack->depth && stack->frames[count]->is_of_tracing)
		count++;
	stack->depth -= count;
	memmove(stack->frames, stack->frames + count,
		stack->depth * sizeof(const struct stack_frame *));
	return 0;
}

int frames_read_addresses(struct printer *printer, struct stacks stacks, struct stack *stack)
{
	return read_with(printer, stacks, stack_add_addresses, stack);
}

static void add_counted(struct bytes bytes, struct buf *out)
{
	uint32_t len = bytes.len;

	buf_add(out, &len, sizeof(len));
	buf_add(out, bytes.data, len);
}

static void identify_stack(struct item stack, struct buf *out)
{
	struct stack_layout layout = { 0 };
	struct bytes addresses = { 0 };
	bool is_not_sampled = false;

	if (stack.block) {
		struct record record = item_record(stack);

		addresses = stack_addresses(&record);
		is_not_sampled = !addresses.len && stack_is_not_sampled(&record);
		if (record.type && record.type->stack == STACK_USER)
			layout = stack_layout_of(&record);
	}
	buf_add_char(out,
		     (char)(4 * is_not_sampled + 2 * layout.has_mappings + layout.is_truncated));
	add_counted(addresses, out);
	add_counted(layout.mappings, out);
}

void frames_identify(struct stacks stacks, struct buf *out)
{
	identify_stack(stacks.kernel, out);
	identify_stack(stacks.user, out);
}
