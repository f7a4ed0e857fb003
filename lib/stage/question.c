// SPDX-License-Identifier: LGPL-2.1-or-later
#include "stage/question.h"

#include "base/nearest.h"
#include "field/column.h"
#include "source/types.h"
#include "stage/narrow.h"
#include "stage/span/span.h"
#include "stage/tail.h"
#include "stage/top.h"

static bool has_tail(struct question question, const struct view *view)
{
	return view_has(view, VIEW_SPAN) &&
	       (question.mode == READ_BACKWARD || view_last_count(view) != UINT64_MAX);
}

static bool has_top(struct question question, const struct view *view)
{
	return question.ranks_events && view_has(view, VIEW_TOP);
}

enum supply question_supply(struct question question, const struct instance *instance,
			    const struct view *view)
{
	bool is_started = instance->is_template || instance_is_started(instance);

	if (!instance->source->is_live || question.mode == READ_FOLLOW ||
	    question.mode == READ_RAW ||
	    !(view_has(view, VIEW_FOR) || (is_started && !view_has(view, VIEW_WHEN))))
		return SUPPLY_AT_HAND;
	if (question.needs_whole ||
	    (!view_has(view, VIEW_SPAN) &&
	     (question.mode == READ_BACKWARD || view_last_count(view) != UINT64_MAX)))
		return SUPPLY_GATHERED;
	return SUPPLY_AS_WRITTEN;
}

struct reader_request question_request(struct question question, struct instance *instance,
				       struct view *view)
{
	struct reader_request request = { instance, view, .mode = question.mode };

	if (view_has(view, VIEW_SPAN) && question.mode == READ_BACKWARD)
		request.mode = READ_HISTORY;
	if (view_has(view, VIEW_SPAN) || has_top(question, view))
		request.flags |= READER_LOOKS_AHEAD;
	if (question_supply(question, instance, view) == SUPPLY_AS_WRITTEN) {
		request.mode = READ_FOLLOW;
		request.flags |= READER_IS_AWAITED;
	} else if (has_tail(question, view)) {
		request.flags |= READER_TICKS;
	}
	return request;
}

static struct stage **end_of(struct stage **link)
{
	while (*link)
		link = &(*link)->next;
	return link;
}

int question_stages(struct question question, struct reader *reader, struct stage **ret,
		    struct error *error)
{
	const struct view *view = reader_view(reader);
	int err = 0;

	*ret = NULL;
	if (view_has(view, VIEW_SPAN))
		err = span_stage_create(reader, ret, error) ?:
			      narrow_stage_create(reader, end_of(ret), error);
	if (!err && has_tail(question, view))
		err = tail_stage_create(reader, question.mode, end_of(ret), error);
	if (!err && has_top(question, view))
		err = top_stage_create(reader, end_of(ret), error);
	if (err)
		stages_destroy(take_ptr(*ret));
	return err;
}

int types_in_view(struct instance *instance, const struct view *view, struct type_list *list,
		  struct error *error)
{
	const struct view *events = view_find(view, VIEW_EVENT), *span = view_find(view, VIEW_SPAN);
	size_t kept = 0;
	int err = 0;

	if (span)
		return span_list_types(instance, span, list, error);
	if (!events)
		return instance_list_types(instance, list, error);
	view_for_each_item(pattern, events)
		err = err ?: instance_find_types(instance, pattern, list, error);
	array_for_each(type, list)
		if (view_shows_event(view, (*type)->system, (*type)->name))
			list->items[kept++] = *type;
	list->count = kept;
	return err;
}

int view_check_names(struct instance *instance, const struct view *view,
		     const struct type_list *types, struct error *error)
{
	const struct column_scope scope = { instance, view, types, { .in_nanoseconds = true } };
	int err = 0;

	for (const struct view *clause = view; clause; clause = clause->outer) {
		if (!(VIEW_BIT(clause->key) & VIEWS_OF_NAMES) ||
		    clause != view_find(view, clause->key))
			continue;
		view_for_each_item(name, clause) {
			struct column *column = NULL;

			err = err   ?:
				      (clause->key == VIEW_VALUE ?
					       column_create_numeric :
					       column_create)(name, &scope, &column, error);
			column_destroy(column);
		}
	}
	return err;
}

const struct view *view_unmatchable_filter(const struct view *view, const struct type_list *types)
{
	for (; view; view = view->outer) {
		bool fits = view->key != VIEW_FILTER;

		array_for_each(type, types)
			fits = fits || filter_fits(view->filter, *type);
		if (!fits)
			return view;
	}
	return NULL;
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
		error_format(
			adviser->advice, 0,
			"%.40s is a number: by=%.40s,%.40s.raw/summary shows which stands for %.40s",
			name, name, name, comparison.word);
	else if (!count && (!strcmp(name, "pid") || !strcmp(name, "tgid")))
		error_format(adviser->advice, 0, "for the running task, write the view %s=", name);
	else if (!count && nearest.count && !strcasestr(name, "comm") && !strcasestr(name, "cpu"))
		error_format(adviser->advice, 0, "did you mean %s?", nearest_text(&nearest));
	else
		return false;
	return true;
}

const char *filter_advice(const struct view *unmatchable, const struct type_list *types,
			  struct error *advice)
{
	if (!filter_find_comparison(unmatchable->filter, advise,
				    &(struct adviser){ types, advice }))
		error_format(advice, 0, "see the file fields");
	return advice->message;
}

const char *view_value_name(const struct view *view)
{
	const struct view *value = view_find(view, VIEW_VALUE);

	return value ? value->items.data : view_has(view, VIEW_SPAN) ? "duration" : NULL;
}
