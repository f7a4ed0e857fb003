// SPDX-License-Identifier: LGPL-2.1-or-later
#include "summary/summary.h"

#include "api/internal.h"
#include "report/sinks.h"

struct tfv_summary {
	struct tfv_reader reader;
	struct summary *summary;
	bool has_ended;
	int err; /* a summary cannot go back, so nothing follows its failure */
	struct error error;

	ARRAY(struct table *) tables; /* those that the latest batch has completed */
	size_t next;
	struct tfv_table lent;
};

static int start(struct tfv_summary *summary, const char *path, const struct place *place,
		 const struct file_type *type)
{
	int err;

	if (type->sink != &summary_sinks[AS_TEXT])
		return fail(api_error(), -EINVAL, "%s: expected summary", path);
	err = api_reader_start(&summary->reader, place, type, file_sink(type, place)->reader_flags);
	if (err)
		return err;
	return summary_create(summary->reader.reader, summary_defaults, &summary->summary,
			      api_error());
}

int tfv_summary_open(struct tfv_source *source, const char *path, struct tfv_summary **ret)
{
	const struct file_type *type;
	struct tfv_summary *summary;
	struct place place;
	int err = api_find_file(source, path, &place, &type);

	if (err)
		return err;
	summary = malloc(sizeof(*summary));
	if (summary)
		*summary = (struct tfv_summary){ .reader.ready = -1 };
	err = summary ? start(summary, path, &place, type) : fail_no_memory(api_error());
	place_deinit(&place);
	if (err)
		tfv_summary_close(summary);
	else
		*ret = summary;
	return err;
}

static void drop_tables(struct tfv_summary *summary)
{
	array_for_each(table, &summary->tables)
		table_destroy(*table);
	summary->tables.count = summary->next = 0;
}

void tfv_summary_close(struct tfv_summary *summary)
{
	if (!summary)
		return;
	drop_tables(summary);
	array_deinit(&summary->tables);
	array_deinit(&summary->lent.rows);
	summary_destroy(summary->summary);
	api_reader_deinit(&summary->reader);
	free(summary);
}

static int keep_table(void *context, struct table *table, struct error *error)
{
	struct tfv_summary *summary = context;

	if (array_add(&summary->tables, table))
		return 0;
	table_destroy(table);
	return fail_no_memory(error);
}

/* Adds up the reader's batch, or with no more of those, finishes. */
static int add_batch(struct tfv_summary *summary)
{
	const struct batch *batch = &summary->reader.batch;
	struct table_taker taker = { keep_table, summary };
	struct printer *printer = summary->reader.printer;
	struct subtable *subtable;

	if (summary->has_ended)
		return summary_finish(summary->summary, taker, &summary->error);
	if (summary_reduce(summary->summary, batch, printer, &subtable))
		return fail_no_memory(&summary->error);
	return summary_merge(summary->summary, batch, printer, subtable, taker, &summary->error);
}

static int lend(struct tfv_table *lent, const struct table *table)
{
	lent->table = table;
	lent->rows.count = 0;
	if (!array_reserve(&lent->rows, table->count))
		return fail_no_memory(api_error());
	array_for_each(row, table)
		array_put(&lent->rows, (struct tfv_row){ table->grouping, row, table });
	return 0;
}

int tfv_summary_next(struct tfv_summary *summary, const struct tfv_table **ret)
{
	int err;

	while (summary->next == summary->tables.count) {
		int more;

		drop_tables(summary);
		if (summary->err)
			*api_error() = summary->error;
		if (summary->err || summary->has_ended)
			return summary->err;
		more = api_reader_refill(&summary->reader);
		if (more < 0)
			return more;
		summary->has_ended = !more;
		summary->err = add_batch(summary);
	}
	err = lend(&summary->lent, summary->tables.items[summary->next]);
	if (err)
		return err;
	summary->next++;
	*ret = &summary->lent;
	return 1;
}

int tfv_summary_fd(const struct tfv_summary *summary)
{
	return summary->reader.ready;
}
