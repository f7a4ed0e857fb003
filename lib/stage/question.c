// SPDX-License-Identifier: LGPL-2.1-or-later
#include "stage/question.h"

#include "source/types.h"

int types_in_view(struct instance *instance, const struct view *view, struct type_list *list,
		  struct error *error)
{
	const struct view *events = view_find(view, VIEW_EVENT);
	int err = events ? 0 : instance_list_types(instance, list, error);

	if (events)
		view_for_each_item(pattern, events)
			err = err ?: source_list_types(instance->source, pattern, list, error);
	return err;
}

const char *view_value_name(const struct view *view)
{
	const struct view *value = view_find(view, VIEW_VALUE);

	return value ? value->items.data : view_has(view, VIEW_SPAN) ? "duration" : NULL;
}
