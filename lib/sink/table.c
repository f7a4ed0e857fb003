// SPDX-License-Identifier: LGPL-2.1-or-later
/* CSV and TSV: a header, and then a row for each event or gap. */
#include "field/column.h"
#include "sink/cell.h"
#include "stage/in_view.h"

#define MAX_COLUMNS (FORMAT_MAX_FIELDS + ARRAY_SIZE(usual_names))

static const char *const usual_names[] = { "time", "cpu", "pid", "comm", "event" };

struct event_table {
	enum sink_form form;
	bool has_stack;
	ARRAY(struct column *) columns;
};

static int add_column(struct event_table *table, const char *name, const struct column_scope *scope,
		      struct error *error)
{
	struct column *column;
	int err;

	if (table->columns.count == MAX_COLUMNS)
		return fail(error, -EINVAL, "fields= takes at most %zu names", MAX_COLUMNS);
	if (!array_reserve(&table->columns, 1))
		return fail_no_memory(error);
	err = column_create(name, scope, &column, error);
	if (err)
		return err;
	array_put(&table->columns, column);
	table->has_stack |= column_reads_stack(column);
	return 0;
}

/* The type whose fields every event in view has, or NULL. Under span=, that is the first. */
static const struct event_type *sole_type(const struct column_scope *scope)
{
	const struct event_type *sole = NULL;

	array_for_each(type, scope->types) {
		if (scope->query->span)
			return *type;
		/* The kernel gives a type a new id when its module or probe comes back. */
		if (sole && !event_type_is(*type, sole->system, sole->name))
			return NULL;
		sole = *type;
	}
	return sole;
}

static int add_fields(struct event_table *table, const struct event_type *type,
		      const struct column_scope *scope, struct error *error)
{
	auto_buf struct buf name = { 0 };
	int err = 0;

	for (size_t i = 0; !err && i < type->field_count; i++) {
		const struct field *field = &type->fields[i];

		if (field->is_common)
			continue;
		buf_clear(&name);
		buf_printf(&name, "%s%s", column_name_clashes(field->name) ? FIELD_PREFIX : "",
			   field->name);
		err = buf_string(&name) ? add_column(table, name.data, scope, error) :
					  fail_no_memory(error);
	}
	if (err || !type->is_sample)
		return err;
	return add_column(table, "object", scope, error) ?:
		       add_column(table, "function", scope, error);
}

static int add_columns(struct event_table *table, const struct column_scope *scope,
		       struct error *error)
{
	const struct string_list *fields = &scope->query->fields;
	const struct event_type *type = sole_type(scope);
	int err = 0;

	if (fields->count) {
		array_for_each(name, fields)
			err = err ?: add_column(table, *name, scope, error);
		return err;
	}
	for (size_t i = 0; !err && i < ARRAY_SIZE(usual_names); i++)
		err = add_column(table, usual_names[i], scope, error);
	if (err)
		return err;
	return type ? add_fields(table, type, scope, error) :
		      add_column(table, "text", scope, error);
}

static void destroy(void *state)
{
	struct event_table *table = state;

	array_for_each(column, &table->columns)
		column_destroy(*column);
	array_deinit(&table->columns);
	free(table);
}

static int start(const struct sink *sink, struct reader *reader, void **ret, struct error *error)
{
	auto_array struct type_list types = { 0 };
	struct column_scope scope = { reader_instance(reader), reader_query(reader), &types,
				      reader_streams(reader)->clock,
				      .tasks = reader_streams(reader)->tasks };
	struct event_table *table = calloc(1, sizeof(*table));
	int err;

	if (!table)
		return fail_no_memory(error);
	table->form = sink->form;
	err = types_in_view(scope.instance, scope.query, &types, error);
	if (!err)
		err = add_columns(table, &scope, error);
	if (err)
		destroy(table);
	else
		*ret = table;
	return err;
}

static void add_header(void *state, struct buf *head)
{
	const struct event_table *table = state;

	for (size_t i = 0; i < table->columns.count; i++) {
		size_t cell;

		buf_fill(head, cell_separator(table->form), !!i);
		cell = head->len;
		buf_add_str(head, column_name(table->columns.items[i]));
		cell_finish(table->form, CELL_TEXT, head, cell);
	}
	buf_add_str(head, row_end(table->form));
}

/* It is as wide as the other rows, but never so narrow as to lose its count. */
static void add_gap(const struct event_table *table, const struct gap *gap, struct buf *out)
{
	buf_add_str(out, "[lost]");
	buf_add_char(out, cell_separator(table->form));
	if (gap->lost != LOST_UNKNOWN)
		add_decimal(out, gap->lost);
	buf_fill(out, cell_separator(table->form), MAX(table->columns.count, 2) - 2);
}

static void add_cells(const struct event_table *table, struct column_reader *const *readers,
		      struct item event, struct buf *out)
{
	size_t row = out->len;

	for (size_t i = 0; i < table->columns.count; i++) {
		enum cell_kind kind;
		size_t cell;

		if (i)
			buf_add_char(out, cell_separator(table->form));
		cell = out->len;
		kind = column_show(readers[i], event, out);
		if (!i)
			cell_disown_mark(table->form, out, cell);
		cell_finish(table->form, kind, out, cell);
	}
	/* Readers of CSV skip an empty line. */
	if (out->len == row && table->form == AS_CSV)
		buf_add_str(out, "\"\"");
}

static bool is_stack(struct item event)
{
	const struct event_type *type = item_record(event).type;

	return type && type->stack;
}

static void add_rows(const struct render_job *job, struct column_reader *const *readers,
		     struct buf *out)
{
	const struct event_table *table = job->state;

	array_for_each(item, job->batch) {
		note_line_start(job, item, out);
		if (entry_is_gap(item->entry))
			add_gap(table, item_gap(*item), out);
		else if (table->has_stack && is_stack(*item))
			continue;
		else
			add_cells(table, readers, *item, out);
		buf_add_str(out, row_end(table->form));
	}
}

static void render(const struct render_job *job, struct buf *out)
{
	const struct event_table *table = job->state;
	struct column_reader *readers[MAX_COLUMNS];
	size_t count = 0;

	while (count < table->columns.count &&
	       (readers[count] = column_reader_create(table->columns.items[count])))
		column_reader_use(readers[count++], job->batch, job->printer);
	if (count == table->columns.count)
		add_rows(job, readers, out);
	else
		out->failed = true;
	while (count)
		column_reader_destroy(readers[--count]);
}

#define TABLE_SINK(table_form)                                                                 \
	{                                                                                      \
		.reader_flags = READER_LOOKS_AHEAD, .is_made_of_lines = true,                  \
		.form = (table_form), .start = start, .destroy = destroy, .begin = add_header, \
		.render = render                                                               \
	}

const struct sink csv_sink = TABLE_SINK(AS_CSV);
const struct sink tsv_sink = TABLE_SINK(AS_TSV);
