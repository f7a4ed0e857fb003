// SPDX-License-Identifier: LGPL-2.1-or-later
/* The layout of strace -f -ttt -T -o FILE. The span stage has written each line's words. */
#include "base/digits.h"
#include "base/escape.h"
#include "field/frames.h"
#include "sink/sink.h"
#include "sink/text.h"
#include "stage/span/span.h"
#include "syscall/notation.h"

#define PID_WIDTH 5
#define RESULT_COLUMN 39

/* What one batch's lines have in common. */
struct layout {
	struct wall_printer wall;
	const struct event_type *type; /* that of the last line, which has these fields */
	const struct field *start, *words, *result;
	const char *ending;
};

static int start(const struct sink *sink, struct reader *reader, void **ret, struct error *error)
{
	*ret = &reader_instance(reader)->wall;
	return 0;
}

/* Since 1970 if the trace knows that, and otherwise by its own clock. */
static char *put_time(const struct render_job *job, struct layout *layout,
		      const struct block_origin *origin, uint64_t time, char *to)
{
	char *end = job->wall ? wall_put(&layout->wall, to, origin->clock_epoch, time, 6) : NULL;

	if (end)
		return end;
	if (!wall_convert(&layout->wall, origin->clock_epoch, &time) &&
	    !origin->clock.in_nanoseconds)
		return put_decimal(to, time);
	return notation_put_seconds(to, time);
}

static void pad_to(struct buf *out, size_t end)
{
	buf_fill(out, ' ', end - MIN(end, out->len));
}

static void add_field(const struct record *record, const struct field *field, struct buf *out)
{
	struct bytes text = { 0 };

	record_string(record, field, &text);
	buf_add(out, text.data, text.len);
}

/* A call that a loss has broken has no duration, and one that has yet to end has `cut`. */
static void learn_type(struct layout *layout, const struct event_type *type)
{
	layout->type = type;
	layout->start = event_type_field(type, "start");
	layout->words = event_type_field(type, STRACE_WORDS_FIELD);
	layout->result = event_type_field(type, STRACE_RESULT_FIELD);
	if (!event_type_field(type, "duration"))
		layout->ending = " <unavailable>\n";
	else
		layout->ending = event_type_field(type, "cut") ? " <unfinished ...>\n" : "\n";
}

static void add_line(const struct render_job *job, struct layout *layout, struct item item,
		     struct buf *out)
{
	struct record record = item_record(item);
	char *to = buf_reserve(out, WALL_TEXT_SIZE + 4 * DIGITS_ROOM), *pid = to;
	size_t line = out->len;
	uint64_t time = 0;

	if (record.type != layout->type)
		learn_type(layout, record.type);
	if (!to || !layout->words)
		return;
	record_integer(&record, layout->start, &time);
	to = put_signed(pid, item_task(item)->pid);
	do
		*to++ = ' ';
	while (to <= pid + PID_WIDTH);
	to = put_literal(put_time(job, layout, &item.block->origin, time, to), " ");
	out->len = to - out->data;
	add_field(&record, layout->words, out);
	if (layout->result) {
		pad_to(out, line + RESULT_COLUMN);
		buf_add_str(out, " = ");
		add_field(&record, layout->result, out);
	}
	buf_add_str(out, layout->ending);
}

/* As strace -k has it, innermost first. */
static void add_stack(const struct render_job *job, struct item item, struct buf *out)
{
	auto_stack struct stack stack = { 0 };

	if (frames_read_callers(job->printer, stacks_among(job->batch, item, job->stacks), &stack))
		out->failed = true;
	for (size_t i = 0; i < stack.depth; i++) {
		size_t line = out->len;

		buf_printf(out, " > %s(%s)", stack.frames[i]->object->name, stack.frames[i]->name);
		escape_controls(out, line);
		buf_add_char(out, '\n');
	}
}

static void render(const struct render_job *job, struct buf *out)
{
	struct layout layout = { .wall.wall = job->state };

	array_for_each(item, job->batch) {
		if (entry_is_gap(item->entry)) {
			text_add_gap(*item, out);
			continue;
		}
		add_line(job, &layout, *item, out);
		if (job->stacks)
			add_stack(job, *item, out);
	}
}

const struct sink strace_sink = { .start = start, .render = render };
