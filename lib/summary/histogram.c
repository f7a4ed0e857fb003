// SPDX-License-Identifier: LGPL-2.1-or-later
/* The histogram file: each group's values by powers of two. */
#include "summary/align.h"
#include "summary/rows.h"

#define BAR_WIDTH 40

/* One for negative values, one for zero, and one for each bit of the others. */
#define NEGATIVE_BIN 0
#define ZERO_BIN 1
#define BIN_COUNT (ZERO_BIN + 1 + 64)

static const char *const figures[] = { "from", "to", "count" };

struct bins {
	uint64_t counts[BIN_COUNT];
	uint64_t most;
	size_t first;
	size_t last;
};

static void fill_bins(const struct stats *stats, struct bins *bins)
{
	*bins = (struct bins){ .first = BIN_COUNT };
	for (uint32_t i = 0; i < stats->bucket_count; i++) {
		const struct bucket *bucket = &stats->buckets[i];
		size_t bin = bucket->index < 0 ? NEGATIVE_BIN : ZERO_BIN + bucket->index;

		bins->counts[bin] += bucket->count;
		bins->most = MAX(bins->most, bins->counts[bin]);
		bins->first = MIN(bins->first, bin);
		bins->last = bin;
	}
}

/* The least value that is past @bin. */
static struct wide bin_end(size_t bin)
{
	if (bin >= BIN_COUNT - 1)
		return (struct wide){ .high = 1 };
	return wide_of(bin == NEGATIVE_BIN ? 0 : UINT64_C(1) << (bin - ZERO_BIN));
}

static void add_figures(const struct report *report, const struct group *group,
			const struct bins *bins, size_t bin)
{
	row_add_value(report, "from", bin == NEGATIVE_BIN ? group->stats.min : bin_end(bin - 1));
	row_add_value(report, "to", bin_end(bin));
	row_add_count(report, group, bins->counts[bin]);
}

static void add_rows(const struct report *report, const struct group *group,
		     const struct bins *bins)
{
	for (size_t bin = bins->first; bin <= bins->last; bin++) {
		if (bins->counts[bin]) {
			row_begin(report, group);
			add_figures(report, group, bins, bin);
			row_finish(report);
		}
	}
}

/* A line for each key, and for each frame of a stack. */
static void add_heading(const struct report *report, const struct group *group)
{
	for (size_t i = 0; i < report->aggregator->key_count; i++) {
		const struct column *column = report->aggregator->keys[i].column;
		struct cell cell = group_cell(group, i);
		bool is_stack = column_is_stack(column);

		buf_printf(report->out, "%s: ", column_name(column));
		rows_add_key(report, group, i, is_stack ? cell_next_frame(&cell) : cell);
		while (is_stack && cell.text) {
			buf_add_char(report->out, '\n');
			buf_fill(report->out, ' ', strlen(column_name(column)) + strlen(": "));
			rows_add_key(report, group, i, cell_next_frame(&cell));
		}
		buf_add_char(report->out, '\n');
	}
}

/* A count that is not zero always shows. */
static void add_bar(uint64_t count, uint64_t most, struct buf *out)
{
	size_t len = count ? MAX((count * BAR_WIDTH + most / 2) / most, 1) : 0;

	buf_add_char(out, '|');
	buf_fill(out, '#', len);
	buf_fill(out, ' ', BAR_WIDTH - len);
	buf_add_str(out, "|\n");
}

static void add_chart(const struct report *report, const struct group *group,
		      const struct bins *bins)
{
	size_t start;

	add_heading(report, group);
	start = report->out->len;
	buf_printf(report->out, "from\tto\tcount\t%s\n",
		   column_name(report->aggregator->value.column));
	for (size_t bin = bins->first; bin <= bins->last; bin++) {
		add_figures(report, group, bins, bin);
		add_bar(bins->counts[bin], bins->most, report->out);
	}
	align_columns(report->out, start, (1U << ARRAY_SIZE(figures)) - 1);
}

static void write_header(const struct report *report)
{
	rows_add_header(report, figures, ARRAY_SIZE(figures));
}

static void write_histograms(const struct report *report)
{
	if (report->form == AS_TEXT && !report->groups.count)
		buf_add_str(report->out, "from  to  count\n");
	for (size_t i = 0; i < report->groups.count && !report_is_too_large(report); i++) {
		const struct group *group = report->groups.items[i];
		struct bins bins;

		fill_bins(&group->stats, &bins);
		if (report->form == AS_TEXT && i)
			buf_add_char(report->out, '\n');
		(report->form == AS_TEXT ? add_chart : add_rows)(report, group, &bins);
	}
	rows_add_losses(report, ARRAY_SIZE(figures));
}

static struct aggregation one_group(const struct query *query)
{
	static const char *const keys[] = { NULL };

	return (struct aggregation){ .keys = keys };
}

const struct report_kind histogram_report = { one_group, STATS_POWERS, write_header,
					      write_histograms };
