// SPDX-License-Identifier: LGPL-2.1-or-later
#include "api/internal.h"
#include "field/frames.h"

static const struct stack *stack_of(const struct tfv_stack *stack)
{
	return (const void *)stack;
}

static const struct stack_frame *frame_of(const struct tfv_frame *frame)
{
	return (const void *)frame;
}

int tfv_event_stack(const struct tfv_event *event, const struct tfv_stack **ret)
{
	struct tfv_reader *reader = event->reader;
	unsigned int kinds = reader_query(reader->reader)->stacks ?: STACK_ANY;
	struct stacks stacks = { 0 };

	if (!item_gap(event->item))
		stacks = stacks_among(&reader->batch, event->item, kinds);
	if (frames_read(reader->printer, stacks, &reader->stack))
		return fail_no_memory(api_error());
	*ret = api_stack(&reader->stack);
	return 0;
}

size_t tfv_stack_depth(const struct tfv_stack *stack)
{
	return stack_of(stack)->depth;
}

const struct tfv_frame *tfv_stack_frame(const struct tfv_stack *stack, size_t index)
{
	if (index >= stack_of(stack)->depth)
		return NULL;
	return (const void *)stack_of(stack)->frames[index];
}

const char *tfv_frame_name(const struct tfv_frame *frame)
{
	return frame_of(frame)->name;
}

const char *tfv_frame_object(const struct tfv_frame *frame)
{
	return frame_of(frame)->object->name;
}

uint64_t tfv_frame_offset(const struct tfv_frame *frame)
{
	return frame_of(frame)->offset;
}

const char *tfv_frame_line(const struct tfv_frame *frame)
{
	return frame_line(frame_of(frame));
}
