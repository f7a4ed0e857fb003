// SPDX-License-Identifier: LGPL-2.1-or-later
/* The folded file: a line for each group, as flame graph tools read them. */
#include "report/labels.h"

/* A line must not start as a comment does, even to a tool that trims it first. */
static void add_first_name(const struct row *row, struct text name, struct buf *out)
{
	if (name.len && (*name.chars == '#' || *name.chars == ' ')) {
		buf_printf(out, "\\x%02x", *name.chars);
		name = (struct text){ name.chars + 1, name.len - 1 };
		if (!name.len)
			return;
	}
	label_add_name(row, name, ";", out);
}

static void add_line(const struct report *report, const struct row *row,
		     const struct labels *labels)
{
	add_first_name(row, labels->items->name, report->out);
	for (size_t i = 1; i < labels->count; i++) {
		buf_add_char(report->out, ';');
		label_add_name(row, labels->items[i].name, ";", report->out);
	}
	buf_add_char(report->out, ' ');
	wide_print(row_weight(report->table, row), report->out);
	buf_add_char(report->out, '\n');
}

static int write_folded(const struct report *report, struct error *error)
{
	auto_array struct labels labels = { 0 };

	for (size_t i = 0; i < report->table->count && !report_is_too_large(report); i++) {
		if (labels_of_row(report, &report->table->items[i], &labels))
			return fail_no_memory(error);
		add_line(report, &report->table->items[i], &labels);
	}
	if (report->table->is_inexact) {
		buf_add_str(report->out, "# inexact: ");
		report_add_inexact(report);
		buf_add_char(report->out, '\n');
	}
	if (!omissions_are_none(&report->table->omissions)) {
		buf_add_str(report->out, "# ");
		report_add_losses(report);
		buf_add_char(report->out, '\n');
	}
	return report_status(report, error);
}

const struct report_kind folded_report = { labels_defaults, .write = write_folded };
