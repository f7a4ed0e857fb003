// SPDX-License-Identifier: LGPL-2.1-or-later
#include "summary/frames.h"

#include "base/escape.h"
#include "sink/cell.h"

/* A call's stack has only its callers, and its duration would be counted again in each of theirs.
 */
struct aggregation frames_defaults(const struct query *query)
{
	static const char *const keys[] = { "comm", "stack", NULL };
	static const char *const keys_of_calls[] = { "comm", "stack", "name", NULL };

	if (query_has_span(query, SPAN_FUNCTION))
		return (struct aggregation){ keys_of_calls, "self" };
	return (struct aggregation){ .keys = keys };
}

static bool add_stack(struct cell stack, struct frames *frames)
{
	while (stack.len) {
		const char *newline = memrchr(stack.text, '\n', stack.len);
		uint32_t start = newline ? newline + 1 - stack.text : 0;

		if (!array_add(frames,
			       (struct frame){ { stack.text + start, stack.len - start }, true }))
			return false;
		stack.len = newline ? start - 1 : 0;
	}
	return true;
}

bool frames_of_group(const struct aggregator *aggregator, const struct group *group,
		     struct frames *frames)
{
	bool is_whole = true, follows_stack = false;

	frames->count = 0;
	for (size_t i = 0; is_whole && !group->is_other && i < aggregator->key_count; i++) {
		bool is_stack = column_is_stack(aggregator->keys[i].column);
		struct cell cell = group_cell(group, i);

		/* In by=stack,name a function is one frame, whether it is a caller or a leaf. */
		is_whole = is_stack ? add_stack(cell, frames) :
				      array_add(frames, (struct frame){ cell, follows_stack });
		follows_stack |= is_stack;
	}
	return is_whole &&
	       (frames->count || array_add(frames, (struct frame){ group_cell(group, 0), false }));
}

/* XML has no way to write U+FFFE or U+FFFF. */
static bool is_writable(const uint8_t *text, size_t len, const char *reserved)
{
	if (len == 1)
		return *text < 0x80 && !(*text && strchr(reserved, *text));
	return (utf8_code_point(text, len) | 1) != 0xffff;
}

void frame_add_name(const struct group *group, struct cell name, const char *reserved,
		    struct buf *out)
{
	const uint8_t *text = (const uint8_t *)name.text;
	size_t start = out->len;

	if (!name.len) {
		buf_add_str(out, "\"\"");
		return;
	}
	for (size_t at = 0, len; at < name.len; at += len) {
		bool is_control, is_forgery = !at && group && !group->is_other &&
					      looks_like_a_mark(name.text, name.len);

		len = next_character(text + at, name.len - at, &is_control);
		if (!is_forgery && is_writable(text + at, len, reserved))
			buf_add(out, text + at, len);
		else
			for (size_t i = 0; i < len; i++)
				buf_printf(out, "\\x%02x", text[at + i]);
	}
	escape_controls(out, start);
}
