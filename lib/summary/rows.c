// SPDX-License-Identifier: LGPL-2.1-or-later
#include "summary/rows.h"

#include <inttypes.h>

#include "sink/cell.h"

/* Each cell is followed by a separator, which row_finish() takes back. */
static void end_cell(const struct report *report)
{
	buf_add_char(report->out, report->form == AS_JSON ? ',' : cell_separator(report->form));
}

static void drop_separator(struct buf *out)
{
	if (!out->failed)
		out->len--;
}

static void add_text(const struct report *report, const char *text)
{
	size_t start = report->out->len;

	buf_add_str(report->out, text);
	cell_finish(report->form, CELL_TEXT, report->out, start);
}

static void add_text_cell(const struct report *report, const char *text)
{
	add_text(report, text);
	end_cell(report);
}

static void add_label(const struct report *report, const char *name)
{
	if (report->form == AS_JSON) {
		add_text(report, name);
		buf_add_char(report->out, ':');
	}
}

/* Text has the time above its table instead. */
static bool has_time_column(const struct report *report)
{
	return report->time && report->form != AS_TEXT;
}

static void add_time(const struct report *report)
{
	if (has_time_column(report)) {
		add_label(report, "time");
		add_text_cell(report, report->time);
	}
}

static void open_row(const struct report *report)
{
	if (report->form == AS_JSON)
		buf_add_char(report->out, '{');
	add_time(report);
}

void row_finish(const struct report *report)
{
	drop_separator(report->out);
	buf_add_str(report->out, report->form == AS_JSON ? "}\n" : row_end(report->form));
}

void rows_add_header(const struct report *report, const char *const *figures, size_t count)
{
	if (has_time_column(report))
		add_text_cell(report, "time");
	for (size_t i = 0; i < report->aggregator->key_count; i++)
		add_text_cell(report, column_name(report->aggregator->keys[i].column));
	for (size_t i = 0; i < count; i++)
		add_text_cell(report, figures[i]);
	row_finish(report);
}

void rows_add_key(const struct report *report, const struct group *group, size_t index,
		  struct cell cell)
{
	size_t start = report->out->len;

	buf_add(report->out, cell.text, cell.len);
	if (!group->is_other)
		cell_disown_mark(report->form, report->out, start);
	/* Text escapes invalid bytes as TSV does, since terminals differ on how wide they are. */
	cell_finish(report->form == AS_TEXT ? AS_TSV : report->form,
		    group->numbers >> index & 1 ? CELL_NUMBER : CELL_TEXT, report->out, start);
}

/* As in an event's JSON, a stack is an array. */
static void add_json_stack(const struct report *report, const struct group *group, size_t index)
{
	struct cell stack = group_cell(group, index);

	buf_add_char(report->out, '[');
	while (stack.len) {
		rows_add_key(report, group, index, cell_next_frame(&stack));
		if (stack.len)
			end_cell(report);
	}
	buf_add_char(report->out, ']');
}

static void add_keys(const struct report *report, const struct group *group)
{
	for (size_t i = 0; i < report->aggregator->key_count; i++) {
		const struct column *column = report->aggregator->keys[i].column;
		struct cell cell = group_cell(group, i);

		add_label(report, column_name(column));
		if (column_is_stack(column) && report->form == AS_JSON)
			add_json_stack(report, group, i);
		else if (column_is_stack(column) && report->form == AS_TEXT)
			rows_add_key(report, group, i, cell_next_frame(&cell));
		else
			rows_add_key(report, group, i, cell);
		end_cell(report);
	}
}

void row_begin(const struct report *report, const struct group *group)
{
	open_row(report);
	if (report->form != AS_JSON) {
		add_keys(report, group);
		return;
	}
	buf_add_str(report->out, "\"keys\":{");
	add_keys(report, group);
	if (report->aggregator->key_count)
		drop_separator(report->out);
	buf_add_str(report->out, group->is_other ? "},\"other\":true," : "},");
	if (group_is_partial(group))
		buf_add_str(report->out, "\"partial\":true,");
}

static void add_figure(const struct report *report, const char *name, struct wide number)
{
	add_label(report, name);
	wide_print(number, report->out);
	end_cell(report);
}

void row_add_count(const struct report *report, const struct group *group, uint64_t count)
{
	if (report->form == AS_TEXT && group_is_partial(group))
		buf_add_str(report->out, ">=");
	add_figure(report, "count", wide_of(count));
}

void row_add_value(const struct report *report, const char *name, struct wide value)
{
	add_label(report, name);
	report_add_value(report, value);
	end_cell(report);
}

/* Losses. */

static void add_json_losses(const struct report *report)
{
	open_row(report);
	if (report->aggregator->has_unknown_loss)
		buf_add_str(report->out, "\"lost\":null,");
	else
		add_figure(report, "lost", wide_of(report->aggregator->lost));
	add_figure(report, "unpaired", wide_of(report->aggregator->unpaired));
	if (report->groups.is_inexact)
		add_figure(report, "inexact", report->groups.bound);
	row_finish(report);
}

static void add_loss_line(const struct report *report, const char *mark,
			  void (*add_amount)(const struct report *))
{
	buf_printf(report->out, "%s ", mark);
	add_amount(report);
	buf_add_char(report->out, '\n');
}

/* The mark and the count come first, as in a table of events, and so any time is third. */
static void add_loss_row(const struct report *report, const char *mark, const struct wide *count,
			 size_t figure_count)
{
	add_text_cell(report, mark);
	if (count)
		add_figure(report, NULL, *count);
	else
		end_cell(report);
	add_time(report);
	for (size_t i = 2; i < report->aggregator->key_count + figure_count; i++)
		end_cell(report);
	row_finish(report);
}

static void add_loss_lines(const struct report *report)
{
	if (report->groups.is_inexact)
		add_loss_line(report, "[inexact]", report_add_inexact);
	if (aggregator_has_lost(report->aggregator))
		add_loss_line(report, "[lost]", report_add_lost);
	if (report->aggregator->unpaired)
		add_loss_line(report, "[unpaired]", report_add_unpaired);
}

static void add_loss_rows(const struct report *report, size_t figure_count)
{
	const struct aggregator *aggregator = report->aggregator;
	struct wide lost = wide_of(aggregator->lost), unpaired = wide_of(aggregator->unpaired);

	if (report->groups.is_inexact)
		add_loss_row(report, "[inexact]", &report->groups.bound, figure_count);
	if (aggregator_has_lost(aggregator))
		add_loss_row(report, "[lost]", aggregator->has_unknown_loss ? NULL : &lost,
			     figure_count);
	if (aggregator->unpaired)
		add_loss_row(report, "[unpaired]", &unpaired, figure_count);
}

void rows_add_losses(const struct report *report, size_t figure_count)
{
	const struct aggregator *aggregator = report->aggregator;

	if (report->form == AS_TEXT)
		add_loss_lines(report);
	else if (report->form != AS_JSON)
		add_loss_rows(report, figure_count);
	else if (aggregator_has_lost(aggregator) || aggregator->unpaired ||
		 report->groups.is_inexact)
		add_json_losses(report);
}
