// SPDX-License-Identifier: LGPL-2.1-or-later
#include "summary/report.h"

#include <inttypes.h>

void report_add_value(const struct report *report, struct wide value)
{
	if (report->form == AS_TEXT && column_is_duration(report->aggregator->value.column))
		wide_print_duration(value, report->out);
	else
		wide_print(value, report->out);
}

struct cell cell_next_frame(struct cell *stack)
{
	const char *end = stack->text ? memchr(stack->text, '\n', stack->len) : NULL;
	struct cell frame = { stack->text, end ? (size_t)(end - stack->text) : stack->len };

	*stack = end ? (struct cell){ end + 1, stack->len - frame.len - 1 } : (struct cell){ 0 };
	return frame;
}

void report_add_count(const struct report *report, uint64_t count, const char *noun)
{
	buf_printf(report->out, "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
}

void report_add_lost(const struct report *report)
{
	const struct aggregator *aggregator = report->aggregator;

	if (!aggregator->lost) {
		buf_add_str(report->out, "an unknown number of events");
		return;
	}
	if (aggregator->has_unknown_loss)
		buf_add_str(report->out, "at least ");
	report_add_count(report, aggregator->lost, "event");
}

void report_add_unpaired(const struct report *report)
{
	report_add_count(report, report->aggregator->unpaired, "span");
}

void report_add_inexact(const struct report *report)
{
	const struct column *value = report->aggregator->value.column;

	buf_add_str(report->out, "up to ");
	if (value)
		report_add_value(report, report->groups.bound);
	else
		wide_print(report->groups.bound, report->out);
	buf_printf(report->out, " of any key's %s may be in [other]", value ? "sum" : "count");
}

void report_add_losses(const struct report *report)
{
	if (aggregator_has_lost(report->aggregator)) {
		report_add_lost(report);
		buf_add_str(report->out, report->aggregator->unpaired ? " lost, " : " lost");
	}
	if (report->aggregator->unpaired) {
		report_add_unpaired(report);
		buf_add_str(report->out, " unpaired");
	}
}
