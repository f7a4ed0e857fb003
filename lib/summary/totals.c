// SPDX-License-Identifier: LGPL-2.1-or-later
/* The summary file: a row of totals and percentiles for each group. */
#include "summary/align.h"
#include "summary/rows.h"

static const char *const figures[] = { "count", "sum", "min", "p50", "p90", "p99", "max" };

static size_t figure_count(const struct report *report)
{
	return report->aggregator->value.column ? ARRAY_SIZE(figures) : 1;
}

static void write_header(const struct report *report)
{
	rows_add_header(report, figures, figure_count(report));
}

static void add_values(const struct report *report, const struct stats *stats)
{
	const struct wide values[] = { stats->sum,
				       stats->min,
				       stats_percentile(stats, 50),
				       stats_percentile(stats, 90),
				       stats_percentile(stats, 99),
				       stats->max };

	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		row_add_value(report, figures[i + 1], values[i]);
}

/* In text, each caller has a line to itself, in the stack's column. */
static void add_callers(const struct report *report, const struct group *group, size_t index)
{
	struct cell stack = group_cell(group, index);

	for (cell_next_frame(&stack); stack.text;) {
		buf_fill(report->out, '\t', index);
		buf_add_str(report->out, "  ");
		rows_add_key(report, group, index, cell_next_frame(&stack));
		buf_add_char(report->out, '\n');
	}
}

static void add_group(const struct report *report, const struct group *group)
{
	const struct aggregator *aggregator = report->aggregator;

	row_begin(report, group);
	row_add_count(report, group, group->stats.count);
	if (aggregator->value.column)
		add_values(report, &group->stats);
	row_finish(report);
	for (size_t i = 0; report->form == AS_TEXT && i < aggregator->key_count; i++)
		if (column_is_stack(aggregator->keys[i].column))
			add_callers(report, group, i);
}

/* The figures, and each key that is always a number. */
static uint64_t numeric_columns(const struct report *report)
{
	uint64_t keys = report->groups.count ? UINT64_MAX : 0;

	array_for_each(group, &report->groups)
		if (!(*group)->is_other)
			keys &= (*group)->numbers;
	return keys | UINT64_MAX << report->aggregator->key_count;
}

static void write_totals(const struct report *report)
{
	size_t start = report->out->len;

	if (report->form == AS_TEXT)
		write_header(report);
	for (size_t i = 0; i < report->groups.count && !report_is_too_large(report); i++)
		add_group(report, report->groups.items[i]);
	if (report->form == AS_TEXT && !report_is_too_large(report))
		align_columns(report->out, start, numeric_columns(report));
	rows_add_losses(report, figure_count(report));
}

static struct aggregation by_event(const struct query *query)
{
	static const char *const keys[] = { "event", NULL };

	return (struct aggregation){ .keys = keys };
}

const struct report_kind summary_report = { by_event, STATS_PERCENTILES, write_header,
					    write_totals };
