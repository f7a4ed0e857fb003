// SPDX-License-Identifier: LGPL-2.1-or-later
#include "report/labels.h"

#include "base/escape.h"
#include "sink/cell.h"

/* A call's stack has only its callers. Its own time is added up, so that none counts twice. */
struct grouping_defaults labels_defaults(const struct query *query)
{
	static const char *const keys[] = { "comm", "stack", NULL };
	static const char *const keys_of_calls[] = { "comm", "stack", "name", NULL };
	static const char *const keys_of_states[] = { "comm", "state", "stack", NULL };

	if (query_has_span(query, SPAN_FUNCTION))
		return (struct grouping_defaults){ keys_of_calls, "self", STATS_SUM };
	if (query_has_span(query, SPAN_STATE))
		return (struct grouping_defaults){ keys_of_states, .detail = STATS_SUM };
	return (struct grouping_defaults){ keys, .detail = STATS_SUM };
}

int labels_of_row(const struct table *table, const struct row *row, struct labels *labels)
{
	bool follows_stack = false;

	labels->count = 0;
	for (size_t i = 0; !row->is_other && i < table->grouping->key_count; i++) {
		const struct cell *cell = &row->keys[i];
		size_t count = cell->type == KEY_STACK ? cell->stack->depth : 1;

		if (!array_reserve(labels, count))
			return -ENOMEM;
		/* In by=stack,name a function is one frame, whether it is a caller or a leaf. */
		follows_stack |= cell->type == KEY_STACK;
		while (count--)
			array_put(labels, (struct label){ cell_line(cell, count), follows_stack });
	}
	if (!labels->count && !array_add(labels, (struct label){ cell_line(row->keys, 0), false }))
		return -ENOMEM;
	return 0;
}

/* XML has no way to write U+FFFE or U+FFFF. */
static bool is_writable(const uint8_t *text, size_t len, const char *reserved)
{
	if (len == 1)
		return *text < 0x80 && !(*text && strchr(reserved, *text));
	return (utf8_code_point(text, len) | 1) != 0xffff;
}

void label_add_name(const struct row *row, struct text name, const char *reserved, struct buf *out)
{
	const uint8_t *text = (const uint8_t *)name.chars;
	size_t start = out->len;

	if (!name.len) {
		buf_add_str(out, "\"\"");
		return;
	}
	for (size_t at = 0, len; at < name.len; at += len) {
		bool is_control, is_forgery = !at && row && !row->is_other &&
					      looks_like_a_mark(name.chars, name.len);

		len = next_character(text + at, name.len - at, &is_control);
		if (!is_forgery && is_writable(text + at, len, reserved))
			buf_add(out, text + at, len);
		else
			for (size_t i = 0; i < len; i++)
				buf_printf(out, "\\x%02x", text[at + i]);
	}
	escape_controls(out, start);
}
