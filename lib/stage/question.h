/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What a view asks of a reader's events, beyond which of them to read. */
#pragma once

#include "query/reader.h"
#include "stage/stage.h"

/*
 * Fills an empty @list with the types of the events that @view can give: those that event= names,
 * or else those in use, or under span= those of its spans. It reads no event.
 */
int types_in_view(struct instance *instance, const struct view *view, struct type_list *list,
		  struct error *error);

/* The field that value= names, or that span= implies. NULL if there is none. */
const char *view_value_name(const struct view *view);
