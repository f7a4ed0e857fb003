// SPDX-License-Identifier: LGPL-2.1-or-later
/* The histogram file: each group's values by powers of two. */
#include "report/align.h"
#include "report/rows.h"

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

static void add_figures(const struct report *report, const struct row *row, const struct bins *bins,
			size_t bin)
{
	row_add_value(report, "from", bin == NEGATIVE_BIN ? row->stats->min : bin_end(bin - 1));
	row_add_value(report, "to", bin_end(bin));
	row_add_count(report, row, bins->counts[bin]);
}

static void add_rows(const struct report *report, const struct row *row, const struct bins *bins)
{
	for (size_t bin = bins->first; bin <= bins->last; bin++) {
		if (bins->counts[bin]) {
			row_begin(report, row);
			add_figures(report, row, bins, bin);
			row_finish(report);
		}
	}
}

/* A line for each key, and for each frame of a stack. */
static void add_heading(const struct report *report, const struct row *row)
{
	for (size_t i = 0; i < report->grouping->key_count; i++) {
		const char *name = column_name(report->grouping->keys[i]);

		buf_printf(report->out, "%s: ", name);
		for (size_t line = 0; line < cell_line_count(&row->keys[i]); line++) {
			if (line)
				buf_fill(report->out, ' ', strlen(name) + strlen(": "));
			rows_add_key_line(report, row, i, line);
			buf_add_char(report->out, '\n');
		}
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

static void add_chart(const struct report *report, const struct row *row, const struct bins *bins)
{
	size_t start;

	add_heading(report, row);
	start = report->out->len;
	buf_printf(report->out, "from\tto\tcount\t%s\n", column_name(report->grouping->value));
	for (size_t bin = bins->first; bin <= bins->last; bin++) {
		add_figures(report, row, bins, bin);
		add_bar(bins->counts[bin], bins->most, report->out);
	}
	align_columns(report->out, start, (1U << ARRAY_SIZE(figures)) - 1);
}

static void write_header(const struct report *report)
{
	rows_add_header(report, figures, ARRAY_SIZE(figures));
}

static int write_histograms(const struct report *report, struct error *error)
{
	if (report->form == AS_TEXT && !report->table->count)
		buf_add_str(report->out, "from  to  count\n");
	for (size_t i = 0; i < report->table->count && !report_is_too_large(report); i++) {
		const struct row *row = &report->table->items[i];
		struct bins bins;

		fill_bins(row->stats, &bins);
		if (report->form == AS_TEXT && i)
			buf_add_char(report->out, '\n');
		(report->form == AS_TEXT ? add_chart : add_rows)(report, row, &bins);
	}
	rows_add_losses(report, ARRAY_SIZE(figures));
	return report_status(report, error);
}

static struct grouping_defaults one_group(const struct query *query)
{
	static const char *const keys[] = { NULL };

	return (struct grouping_defaults){ keys, .detail = STATS_POWERS };
}

const struct report_kind histogram_report = { one_group, write_header, write_histograms };
