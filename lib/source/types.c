// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/types.h"

#include "source/event_pattern.h"

int source_list_types(struct source *source, const char *pattern, struct type_list *list,
		      struct error *error)
{
	const struct event_type *type;

	for (uint32_t i = 0; (type = catalog_type_at(source->catalog, i)); i++)
		if (event_pattern_matches(pattern, type->system, type->name) &&
		    !array_add(list, type))
			return fail_no_memory(error);
	return 0;
}

int instance_list_types(struct instance *instance, struct type_list *list, struct error *error)
{
	return source_list_types(instance->source, "*", list, error);
}
