// SPDX-License-Identifier: LGPL-2.1-or-later
#include "block/frame_fields.h"

#include "base/parse.h"

static const char *read_function(const struct stack_frame *frame)
{
	return frame->name == unknown_user_object.name ? NULL : frame->name;
}

static const char *read_object(const struct stack_frame *frame)
{
	return frame->object == &unknown_user_object ? NULL : frame->object->name;
}

static const struct frame_field rows[] = {
	{ "function", "string, of the innermost frame", read_function },
	{ "object", "string, the name of its file, or [kernel]", read_object },
	{ "line", "string, its FILE:LINE", frame_line },
};

const struct frame_field_table frame_fields = { rows, ARRAY_SIZE(rows) };

const struct frame_field *frame_field_named(const char *name)
{
	name = skip_prefix(name, FRAME_FIELD_PREFIX) ?: name;
	array_for_each(field, &frame_fields)
		if (!strcmp(field->name, name))
			return field;
	return NULL;
}

int stacks_innermost(struct stacks stacks, struct frame_table *table,
		     const struct stack_frame **ret)
{
	const struct item parts[] = { stacks.kernel, stacks.user };
	int err = 0;

	*ret = NULL;
	for (size_t i = 0; !err && !*ret && i < ARRAY_SIZE(parts); i++) {
		struct record record;

		if (!parts[i].block)
			continue;
		record = item_record(parts[i]);
		err = stack_innermost(&record, table, ret);
	}
	return err;
}
