/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What a view asks of a reader's events, beyond which of them to read. */
#pragma once

#include "query/reader.h"
#include "stage/stage.h"

/* What a file does with its events, whatever the view. */
struct question {
	enum reader_mode mode;
	bool ranks_events; /* top= is of events, and not of groups */
};

/* The reader that the stages need. The caller may add flags. */
struct reader_request question_request(struct question question, struct instance *instance,
				       struct view *view);

/* The stages, in the order in which clauses apply, or NULL. @reader must outlive them. */
int question_stages(struct question question, struct reader *reader, struct stage **ret,
		    struct error *error);

/*
 * Fills an empty @list with the types of the events that @view can give: those that event= names,
 * or else those in use, or under span= those of its spans. It reads no event.
 */
int types_in_view(struct instance *instance, const struct view *view, struct type_list *list,
		  struct error *error);

/* The field that value= names, or that span= implies. NULL if there is none. */
const char *view_value_name(const struct view *view);
