// SPDX-License-Identifier: LGPL-2.1-or-later
#include "summary/table.h"

#include "api/internal.h"

const char *tfv_table_key_name(const struct tfv_table *table, size_t index)
{
	const struct grouping *grouping = table->table->grouping;

	return index < grouping->key_count ? column_name(grouping->keys[index]) : NULL;
}

const char *tfv_table_value_name(const struct tfv_table *table)
{
	const struct column *value = table->table->grouping->value;

	return value ? column_name(value) : NULL;
}

uint64_t tfv_table_time(const struct tfv_table *table)
{
	return table->table->interval.start;
}

uint64_t tfv_table_lost(const struct tfv_table *table)
{
	const struct omissions *omissions = &table->table->omissions;

	return omissions->has_unknown_loss ? TFV_LOST_UNKNOWN : omissions->lost;
}

uint64_t tfv_table_open_spans(const struct tfv_table *table, uint64_t *longest)
{
	if (longest)
		*longest = table->table->omissions.longest_open;
	return table->table->omissions.open;
}

int tfv_table_is_user_only(const struct tfv_table *table)
{
	return table->table->omissions.lacks_kernel;
}

uint64_t tfv_table_unpaired(const struct tfv_table *table)
{
	return table->table->omissions.unpaired;
}

int tfv_table_is_inexact(const struct tfv_table *table, uint64_t *bound)
{
	const struct table *inner = table->table;

	if (inner->is_inexact && bound)
		*bound = inner->bound.high ? UINT64_MAX : inner->bound.low;
	return inner->is_inexact;
}

size_t tfv_table_row_count(const struct tfv_table *table)
{
	return table->rows.count;
}

const struct tfv_row *tfv_table_row(const struct tfv_table *table, size_t index)
{
	return index < table->rows.count ? &table->rows.items[index] : NULL;
}

/* Keys. */

static int find_cell(const struct tfv_row *row, size_t index, const struct cell **ret)
{
	if (index >= row->grouping->key_count)
		return fail(api_error(), -ERANGE, "the table has %zu keys",
			    row->grouping->key_count);
	*ret = &row->row->keys[index];
	return 0;
}

static int refuse_key(const struct tfv_row *row, size_t index, const char *what)
{
	return fail(api_error(), -EINVAL, "this row's %s is %s",
		    column_name(row->grouping->keys[index]), what);
}

int tfv_row_key_kind(const struct tfv_row *row, size_t index, enum tfv_key_kind *ret)
{
	const struct cell *cell;
	int err = find_cell(row, index, &cell);

	if (err)
		return err;
	if (cell->type == KEY_NUMBER)
		*ret = *cell->text == '-' ? TFV_KEY_NEGATIVE : TFV_KEY_UNSIGNED;
	else
		*ret = cell->type == KEY_STACK ? TFV_KEY_STACK : TFV_KEY_STRING;
	return 0;
}

int tfv_row_integer(const struct tfv_row *row, size_t index, uint64_t *ret)
{
	const struct cell *cell;
	int err = find_cell(row, index, &cell);
	uint64_t magnitude = 0;
	bool is_negative;

	if (err)
		return err;
	if (cell->type != KEY_NUMBER)
		return refuse_key(row, index, "not a number");
	is_negative = *cell->text == '-';
	for (uint32_t i = is_negative; i < cell->len; i++)
		if (__builtin_mul_overflow(magnitude, 10, &magnitude) ||
		    __builtin_add_overflow(magnitude, cell->text[i] - '0', &magnitude))
			return fail(api_error(), -EOVERFLOW, "the key does not fit in 64 bits");
	if (is_negative && magnitude > (uint64_t)INT64_MAX + 1)
		return fail(api_error(), -EOVERFLOW, "the key does not fit in 64 bits");
	*ret = is_negative ? -magnitude : magnitude;
	return 0;
}

int tfv_row_string(const struct tfv_row *row, size_t index, const char **ret, size_t *len)
{
	const struct cell *cell;
	int err = find_cell(row, index, &cell);

	if (err)
		return err;
	if (cell->type == KEY_STACK)
		return refuse_key(row, index, "a stack");
	*ret = cell->text;
	*len = cell->len;
	return 0;
}

int tfv_row_stack(const struct tfv_row *row, size_t index, const struct tfv_stack **ret)
{
	const struct cell *cell;
	int err = find_cell(row, index, &cell);

	if (err)
		return err;
	if (cell->type != KEY_STACK)
		return refuse_key(row, index, "not a stack");
	*ret = api_stack(cell->stack);
	return 0;
}

/* Figures. */

int tfv_row_is_other(const struct tfv_row *row)
{
	return row->row->is_other;
}

int tfv_row_is_partial(const struct tfv_row *row)
{
	return row->row->is_partial;
}

uint64_t tfv_row_count(const struct tfv_row *row)
{
	return row->row->stats->count;
}

static int refuse_figure(void)
{
	return fail(api_error(), -ENODATA, "the summary only counts: give it a value=");
}

static int give_figure(struct wide figure, int64_t *ret)
{
	if (figure.high != ((int64_t)figure.low < 0 ? -1 : 0))
		return fail(api_error(), -EOVERFLOW, "the figure does not fit in 64 bits");
	*ret = (int64_t)figure.low;
	return 0;
}

int tfv_row_sum(const struct tfv_row *row, int64_t *ret)
{
	return row->grouping->value ? give_figure(row->row->stats->sum, ret) : refuse_figure();
}

int tfv_row_percentile(const struct tfv_row *row, unsigned int percent, int64_t *ret)
{
	if (!row->grouping->value)
		return refuse_figure();
	if (percent > 100)
		return fail(api_error(), -EINVAL, "a percentile is from 0 to 100");
	return give_figure(stats_percentile(row->row->stats, percent), ret);
}

int tfv_row_share(const struct tfv_row *row, double *ret)
{
	if (!row->grouping->has_shares)
		return fail(api_error(), -ENODATA, "only a summary of samples has shares");
	if (!row_share(row->table, row->row, ret))
		return fail(api_error(), -ENODATA, "this row has no share of any one counter");
	return 0;
}
