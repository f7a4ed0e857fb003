// SPDX-License-Identifier: LGPL-2.1-or-later
/* The folded file: a line for each group, as flame graph tools read them. */
#include "summary/frames.h"

/* A line must not start as a comment does, even to a tool that trims it first. */
static void add_first_name(const struct group *group, struct cell name, struct buf *out)
{
	if (name.len && (*name.text == '#' || *name.text == ' ')) {
		buf_printf(out, "\\x%02x", *name.text);
		name = (struct cell){ name.text + 1, name.len - 1 };
		if (!name.len)
			return;
	}
	frame_add_name(group, name, ";", out);
}

static void add_line(const struct report *report, const struct group *group,
		     const struct frames *frames)
{
	add_first_name(group, frames->items->name, report->out);
	for (size_t i = 1; i < frames->count; i++) {
		buf_add_char(report->out, ';');
		frame_add_name(group, frames->items[i].name, ";", report->out);
	}
	buf_add_char(report->out, ' ');
	wide_print(group_weight(group, report->aggregator->detail), report->out);
	buf_add_char(report->out, '\n');
}

static void write_folded(const struct report *report)
{
	auto_array struct frames frames = { 0 };

	for (size_t i = 0; i < report->groups.count && !report_is_too_large(report); i++) {
		if (frames_of_group(report->aggregator, report->groups.items[i], &frames))
			add_line(report, report->groups.items[i], &frames);
		else
			report->out->failed = true;
	}
	if (report->groups.is_inexact) {
		buf_add_str(report->out, "# inexact: ");
		report_add_inexact(report);
		buf_add_char(report->out, '\n');
	}
	if (aggregator_has_lost(report->aggregator) || report->aggregator->unpaired) {
		buf_add_str(report->out, "# ");
		report_add_losses(report);
		buf_add_char(report->out, '\n');
	}
}

const struct report_kind folded_report = { frames_defaults, STATS_SUM, .write = write_folded };
