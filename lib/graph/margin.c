// SPDX-License-Identifier: LGPL-2.1-or-later
#include "graph/margin.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/digits.h"
#include "base/escape.h"

#define INDENT 2
#define DURATION_DIGITS 7 /* decimals give way to keep within this many */
#define DURATION_WIDTH 14
#define DURATION_ROOM (2 * DIGITS_ROOM)
#define SHORT_NAME_LEN 7
#define TASK_WIDTH 14

struct margin margin_of(uint32_t cpu, uint32_t last_cpu)
{
	struct margin margin = { 0 };

	margin.len = snprintf(margin.text, sizeof(margin.text), " %*" PRIu32 ") ",
			      (int)decimal_len(last_cpu), cpu);
	return margin;
}

void margin_add_titles(struct buf *out)
{
	buf_add_str(out, "# tracer: function_graph\n"
			 "#\n"
			 "# CPU  DURATION                  FUNCTION CALLS\n"
			 "# |     |   |                     |   |   |   |\n");
}

/* The kernel has a mark for each power of ten that a duration exceeds, from 10 us to a second. */
static char overhead_mark(uint64_t duration)
{
	const char *mark = " +!#*@$";

	for (uint64_t bound = 10 * USEC; mark[1] && duration > bound; bound *= 10)
		mark++;
	return *mark;
}

static char *put_duration(char *to, uint64_t duration)
{
	unsigned int digits = decimal_len(duration / USEC);

	*to++ = overhead_mark(duration);
	to = put_decimal(put_literal(to, " "), duration / USEC);
	if (digits < DURATION_DIGITS) {
		to = put_literal(to, ".");
		put_three_digits(to, duration % USEC);
		to += MIN(DURATION_DIGITS - digits, 3);
	}
	return put_literal(to, " us ");
}

void margin_start_line(const struct margin *margin, const struct call *exit, int depth,
		       struct buf *out)
{
	size_t indent = INDENT * (1 + (size_t)depth);
	char *to = buf_reserve(out, sizeof(margin->text) + DURATION_ROOM + indent), *column;

	if (!to)
		return;
	to = column = mempcpy(to, margin->text, margin->len);
	if (exit && exit->has_duration)
		to = put_duration(to, exit->duration);
	while (to < column + DURATION_WIDTH)
		*to++ = ' ';
	*to++ = '|';
	memset(to, ' ', indent);
	out->len = to + indent - out->data;
}

void margin_add_arrow(const struct margin *margin, enum call_kind kind, struct buf *out)
{
	buf_printf(out, "%s  %s |\n", margin->text,
		   kind == CALL_ENTRY ? "==========>" : "<==========");
}

/* The task is centred by its length before escaping. */
static void add_task(const struct task *task, struct buf *out)
{
	const char *name = task_display_name(task);
	size_t len = strnlen(name, SHORT_NAME_LEN) + strlen("-") + signed_len(task->pid);
	size_t spare = TASK_WIDTH - MIN(len, TASK_WIDTH), start = out->len;

	buf_fill(out, ' ', spare / 2);
	buf_printf(out, "%.*s-%" PRId32, SHORT_NAME_LEN, name, task->pid);
	escape_controls(out, start);
	buf_fill(out, ' ', spare - spare / 2);
}

void margin_add_switch(const struct margin *margin, const struct task *from, const struct task *to,
		       struct buf *out)
{
	static const char rule[] = " ------------------------------------------\n";

	buf_printf(out, "%s%s", rule, margin->text);
	add_task(from, out);
	buf_add_str(out, " => ");
	add_task(to, out);
	buf_printf(out, "\n%s\n", rule);
}
