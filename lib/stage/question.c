// SPDX-License-Identifier: LGPL-2.1-or-later
#include "stage/question.h"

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

struct reader_request question_request(struct question question, struct instance *instance,
				       struct view *view)
{
	struct reader_request request = { instance, view, .mode = question.mode };

	if (view_has(view, VIEW_SPAN) && question.mode == READ_BACKWARD)
		request.mode = READ_HISTORY;
	if (view_has(view, VIEW_SPAN) || has_top(question, view))
		request.flags |= READER_LOOKS_AHEAD;
	if (has_tail(question, view))
		request.flags |= READER_TICKS;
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
		err = tail_stage_create(reader, question.mode == READ_BACKWARD, end_of(ret), error);
	if (!err && has_top(question, view))
		err = top_stage_create(reader, end_of(ret), error);
	if (err)
		stages_destroy(take_ptr(*ret));
	return err;
}

static bool is_named_throughout(const struct view *view, const struct event_type *type)
{
	for (; view; view = view->outer)
		if (view->key == VIEW_EVENT && !view_names_event(view, type->system, type->name))
			return false;
	return true;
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
		err = err ?: source_list_types(instance->source, pattern, list, error);
	array_for_each(type, list)
		if (is_named_throughout(view, *type))
			list->items[kept++] = *type;
	list->count = kept;
	return err;
}

const char *view_value_name(const struct view *view)
{
	const struct view *value = view_find(view, VIEW_VALUE);

	return value ? value->items.data : view_has(view, VIEW_SPAN) ? "duration" : NULL;
}
