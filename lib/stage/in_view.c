// SPDX-License-Identifier: LGPL-2.1-or-later
#include "stage/in_view.h"

#include "base/nearest.h"
#include "field/column.h"
#include "query/event_filter.h"
#include "stage/span/span.h"

int types_in_view(struct instance *instance, const struct query *query, struct type_list *list,
		  struct error *error)
{
	if (query->span)
		return span_list_types(instance, query, list, error);
	return query_list_types(query, instance, list, error);
}

int query_check_names(const struct query *query, struct instance *instance,
		      const struct type_list *types, struct error *error)
{
	const struct column_scope scope = { instance, query, types, .clock.in_nanoseconds = true };

	array_for_each(used, &query->names) {
		struct column *column = NULL;
		int err = 0;

		if (used->use == NAME_IN_VALUE)
			err = column_create_numeric(used->name, &scope, &column, error);
		else if (used->use & NAME_AS_COLUMN)
			err = column_create(used->name, &scope, &column, error);
		column_destroy(column);
		if (err)
			return err;
	}
	return 0;
}

static bool names_private_field(const struct query *query, field_set unshadowed)
{
	array_for_each(field, &task_fields)
		if (field->is_private && query_names_task_field(query, field, unshadowed))
			return true;
	return false;
}

/* The filter of when= has other events in view than the rest of the path. */
int query_test_names(const struct query *query, struct instance *instance, name_test *test,
		     bool *ret, struct error *error)
{
	const struct query *parts[] = { query, query->trigger };

	*ret = false;
	for (size_t i = 0; !*ret && i < ARRAY_SIZE(parts); i++) {
		auto_array struct type_list types = { 0 };
		int err;

		if (!parts[i] || !test(parts[i], EVERY_FIELD))
			continue;
		err = types_in_view(instance, parts[i], &types, error);
		if (err)
			return err;
		*ret = test(parts[i], fields_unshadowed(&types));
	}
	return 0;
}

bool query_names_nspid(const struct query *query)
{
	const struct task_field *field = task_field_named("nspid");

	return query_names_task_field(query, field, EVERY_FIELD) ||
	       (query->trigger && query_names_task_field(query->trigger, field, EVERY_FIELD));
}

int query_names_private_field(const struct query *query, struct instance *instance, bool *ret,
			      struct error *error)
{
	return query_test_names(query, instance, names_private_field, ret, error);
}

const struct field_filter *query_unmatchable_filter(const struct query *query,
						    struct source *source,
						    const struct type_list *types,
						    field_set unshadowed)
{
	struct filter_scope scope = filter_scope_of(source, unshadowed);

	array_for_each(filter, &query->filters) {
		bool fits = false;

		array_for_each(type, types)
			fits = fits || filter_fits(filter->filter, *type, &scope);
		if (!fits)
			return filter;
	}
	return NULL;
}

int filter_refuse_names(const struct field_filter *unmatchable, struct source *source,
			const struct type_list *types, struct error *error)
{
	struct filter_scope scope = filter_scope_of(source, fields_unshadowed(types));
	struct error fault;

	if (!filter_check_names(unmatchable->filter, &scope, types, &fault))
		return 0;
	return fail(error, -EINVAL, "%.100s: %s", unmatchable->written, fault.message);
}

struct adviser {
	const struct type_list *types;
	struct error *advice;
};

static bool advise(void *context, struct comparison comparison)
{
	const struct adviser *adviser = context;
	struct nearest nearest = { .wanted = comparison.field };
	const char *name = comparison.field;
	size_t count = 0, integers = 0;

	array_for_each(type, adviser->types) {
		const struct field *field = event_type_field(*type, name);

		count += !!field;
		integers += field && field->kind == FIELD_INTEGER;
		for (size_t i = 0; i < (*type)->field_count; i++)
			nearest_offer(&nearest, (*type)->fields[i].name);
	}
	if (count && integers == count && comparison.word)
		error_format(adviser->advice, 0,
			     "%.40s is a number, for which no such name as %.40s is known", name,
			     comparison.word);
	else if (!count && task_field_named(name) && strcmp(name, "comm") != 0)
		error_format(adviser->advice, 0, TASK_FIELD_PREFIX "%s is a %s",
			     task_field_named(name)->name, task_field_named(name)->description);
	else if (!count && frame_field_named(name))
		error_format(adviser->advice, 0, FRAME_FIELD_PREFIX "%s is a %s",
			     frame_field_named(name)->name, frame_field_named(name)->description);
	else if (!count && call_field_exists(name) && adviser->types->count &&
		 event_type_is(*adviser->types->items, SPAN_SYSTEM, span_event_name(SPAN_SYSCALL)))
		error_format(adviser->advice, 0, NOT_RECORDED, name, name);
	else if (!count && !strcmp(name, "pid"))
		error_format(adviser->advice, 0, "for the running task, write the view %s=", name);
	else if (!count && nearest.count && !strcasestr(name, "comm") && !strcasestr(name, "cpu"))
		error_format(adviser->advice, 0, "did you mean %s?", nearest_text(&nearest));
	else
		return false;
	return true;
}

const char *filter_advice(const struct field_filter *unmatchable, const struct type_list *types,
			  struct error *advice)
{
	if (!filter_find_comparison(unmatchable->filter, advise,
				    &(struct adviser){ types, advice }))
		error_format(advice, 0, "see the file fields");
	return advice->message;
}
