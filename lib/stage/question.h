/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What a view asks of a reader's events, beyond which of them to read. */
#pragma once

#include "query/reader.h"
#include "stage/stage.h"

/* What a file does with its events, whatever the view. */
struct question {
	enum reader_mode mode;
	bool ranks_events; /* top= is of events, and not of groups */
	bool needs_whole;  /* it reads them twice, or CPU by CPU */
};

/* How a file comes by its events. */
enum supply {
	SUPPLY_AT_HAND,	   /* they are held, or the file is a stream */
	SUPPLY_AS_WRITTEN, /* it ends, but later: it takes them from a live ring as they come */
	SUPPLY_GATHERED, /* the same, but it can start only once it has them all: see query/gather.h
			  */
};

enum supply question_supply(struct question question, const struct instance *instance,
			    const struct view *view);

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

#define VIEWS_OF_NAMES (VIEW_BIT(VIEW_BY) | VIEW_BIT(VIEW_VALUE) | VIEW_BIT(VIEW_FIELDS))

/* Checks the names in those views against @types, with no reader. */
int view_check_names(struct instance *instance, const struct view *view,
		     const struct type_list *types, struct error *error);

/* The innermost filter= of @view that no event of @types can pass, or NULL. */
const struct view *view_unmatchable_filter(const struct view *view, const struct type_list *types);
/* What to write in place of such a clause. Returns the message of @advice. */
const char *filter_advice(const struct view *unmatchable, const struct type_list *types,
			  struct error *advice);

/* The field that value= names, or that span= implies. NULL if there is none. */
const char *view_value_name(const struct view *view);
