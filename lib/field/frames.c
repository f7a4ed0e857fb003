// SPDX-License-Identifier: LGPL-2.1-or-later
#include "field/frames.h"

#include "decode/symbols/stack_record.h"

static int add_frames(struct printer *printer, struct item item, struct stack *stack)
{
	struct record record;

	if (!item.block)
		return 0;
	record = item_record(item);
	return stack_add_record(stack, &record, printer_frames(printer));
}

int frames_read(struct printer *printer, struct stacks stacks, struct stack *stack)
{
	stack->depth = 0;
	return add_frames(printer, stacks.kernel, stack) ?: add_frames(printer, stacks.user, stack);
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
		if (record.type->stack == STACK_USER)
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
