// SPDX-License-Identifier: LGPL-2.1-or-later
/* Each line names its event, so that grep finds which events have a field. */
#include "tree/fields.h"

#include <inttypes.h>

#include "base/escape.h"
#include "base/parse.h"
#include "field/column.h"
#include "source/types.h"
#include "stage/in_view.h"
#include "stage/span/span.h"
#include "task/fields.h"

#define COLUMN_GAP 2

static const char every_event[] = "*  time    in seconds, as the text has it\n"
				  "*  cpu     int\n"
				  "*  pid     pid_t\n"
				  "*  tgid    pid_t, where it is known\n"
				  "*  comm    string\n"
				  "*  system  string\n"
				  "*  event   string\n"
				  "*  stack   frames, where they were recorded\n"
				  "*  text    string\n";

static void add_task_fields(struct buf *out)
{
	int width = 0;

	array_for_each(field, &task_fields)
		width = MAX(width, (int)strlen(field->name));
	array_for_each(field, &task_fields)
		buf_printf(out, "*  " TASK_FIELD_PREFIX "%-*s  %s\n", width, field->name,
			   field->description);
}

static void add_frame_fields(struct buf *out)
{
	array_for_each(field, &frame_fields)
		buf_printf(out, "*  " FRAME_FIELD_PREFIX "%-8s  %s\n", field->name,
			   field->description);
	buf_add_str(out, "*  stack.raw       addresses\n");
}

static int compare_types(const void *left, const void *right)
{
	const struct event_type *const *a = left, *const *b = right;
	int order = strcmp((*a)->system, (*b)->system) ?: strcmp((*a)->name, (*b)->name);

	if (order)
		return order;
	return ((*a)->index > (*b)->index) - ((*a)->index < (*b)->index);
}

/* What by=, value= and fields= need before its name. */
static const char *prefix_of(const struct field *field)
{
	return column_name_clashes(field->name) ? FIELD_PREFIX : "";
}

static size_t name_width(const struct field *field)
{
	return strlen(prefix_of(field)) + field->name_len;
}

/* As C would have it. Where in the record an array is kept is of no use to a reader. */
static void add_declared_type(const struct field *field, struct buf *out)
{
	const char *type = skip_prefix(field->type, "__data_loc ");

	if (!type)
		type = skip_prefix(field->type, "__rel_loc ") ?: field->type;
	buf_add_str(out, type);
	if (field->kind == FIELD_INTEGER || field->kind == FIELD_POINTER || strchr(type, '['))
		return;
	if (field->place == FIELD_FIXED)
		buf_printf(out, "[%" PRIu32 "]", field->size / field->element_size);
	else if (field->place == FIELD_TAIL)
		buf_add_str(out, "[]");
}

/* With no @field, it only names the event. */
static void add_line(const struct event_type *type, const struct field *field, size_t width,
		     struct buf *out)
{
	size_t start = out->len;

	buf_printf(out, "%s:%s", type->system, type->name);
	if (field) {
		buf_printf(out, "%*s%s%s", COLUMN_GAP, "", prefix_of(field), field->name);
		buf_fill(out, ' ', width - name_width(field) + COLUMN_GAP);
		add_declared_type(field, out);
	}
	escape_controls(out, start);
	buf_add_char(out, '\n');
}

struct field_list {
	ARRAY_OF(const struct field *);
};

static bool has_field(const struct field_list *list, const struct field *field)
{
	array_for_each(listed, list)
		if (!strcmp((*listed)->name, field->name))
			return true;
	return false;
}

static void add_event(const struct event_type *type, const struct field_list *fields,
		      struct buf *out)
{
	size_t width = 0;

	array_for_each(field, fields)
		width = MAX(width, name_width(*field));
	buf_add_char(out, '\n');
	array_for_each(field, fields)
		add_line(type, *field, width, out);
	if (!fields->count)
		add_line(type, NULL, 0, out);
}

struct type_finder {
	struct instance *instance;
	struct type_list *types;
	struct error *error;
};

static int find_types_of_kind(void *context, const char *pattern, bool begins, bool is_optional)
{
	const struct type_finder *finder = context;

	return is_optional ?
		       0 :
		       instance_find_types(finder->instance, pattern, finder->types, finder->error);
}

/* A trace that waits for a span shows the events that the span is made of. */
static int list_awaited_types(struct instance *instance, const struct query *trigger,
			      struct type_list *types, struct error *error)
{
	if (!trigger->span)
		return types_in_view(instance, trigger, types, error);
	return span_each_event(trigger->span, find_types_of_kind,
			       &(struct type_finder){ instance, types, error });
}

/* Under start/, a path with no event= or span= shows all that it would record. */
static int list_types(const struct place *place, struct type_list *types, struct error *error)
{
	const struct query *query = place->query;
	struct instance *instance = place->instance;
	int err = 0;

	if (place->kind != PLACE_START || !query_has(query, KEY_NAMES_EVENTS) ||
	    query->events.count || query->span)
		return types_in_view(instance, query, types, error);
	if (!instance->is_template)
		err = types_in_view(instance, query, types, error);
	else if (query->trigger)
		err = list_awaited_types(instance, query->trigger, types, error);
	if (err || !query->functions.count)
		return err;
	if (!query->is_graph)
		return instance_find_types(instance, "ftrace:function", types, error);
	err = instance_find_types(instance, "ftrace:funcgraph_entry", types, error);
	if (err)
		return err;
	return instance_find_types(instance, "ftrace:funcgraph_exit", types, error);
}

int fields_print(const struct place *place, struct buf *out, struct error *error)
{
	auto_array struct type_list types = { 0 };
	auto_array struct field_list fields = { 0 };
	int err = list_types(place, &types, error);

	if (err)
		return err;
	if (types.count && !place->query->span)
		qsort(types.items, types.count, sizeof(const struct event_type *), compare_types);
	buf_add_str(out, every_event);
	add_task_fields(out);
	add_frame_fields(out);
	/* Several types can have one name, as a syscall's spans do. */
	array_for_each(type, &types) {
		for (const struct field *field = (*type)->fields;
		     field < (*type)->fields + (*type)->field_count; field++)
			if (!field->is_common && !has_field(&fields, field) &&
			    !array_add(&fields, field))
				return fail_no_memory(error);
		if (type < array_last(&types) &&
		    event_type_is(type[1], (*type)->system, (*type)->name))
			continue;
		add_event(*type, &fields, out);
		fields.count = 0;
	}
	return 0;
}
