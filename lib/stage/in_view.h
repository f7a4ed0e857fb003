/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The types of event that a query can give, and whether its names and filters fit them. */
#pragma once

#include "query/query.h"

/*
 * Fills an empty @list with the types of the events that @query can give: those that event= names,
 * or else those in use, or under span= those of its spans. It reads no event.
 */
int types_in_view(struct instance *instance, const struct query *query, struct type_list *list,
		  struct error *error);

/* Checks the names in by=, value= and fields= against @types, with no reader. */
int query_check_names(const struct query *query, struct instance *instance,
		      const struct type_list *types, struct error *error);

/* Whether @query or its trigger may ask for task.nspid. */
bool query_names_nspid(const struct query *query);

typedef bool name_test(const struct query *query, field_set unshadowed);

/* Whether @test holds for @query or its trigger, each with the names that its own events leave. */
int query_test_names(const struct query *query, struct instance *instance, name_test *test,
		     bool *ret, struct error *error);

/* Whether @query asks for an attribute of tasks that only the mounting user may have. */
int query_names_private_field(const struct query *query, struct instance *instance, bool *ret,
			      struct error *error);

/* The last filter= of @query that no event of @types can pass, or NULL. See filter_bind(). */
const struct field_filter *query_unmatchable_filter(const struct query *query,
						    struct source *source,
						    const struct type_list *types,
						    field_set unshadowed);
/* Refuses such a filter if a name in it is unknown, as in prev_state==Q. */
int filter_refuse_names(const struct field_filter *unmatchable, struct source *source,
			const struct type_list *types, struct error *error);
/* What to write in place of such a filter. Returns the message of @advice. */
const char *filter_advice(const struct field_filter *unmatchable, const struct type_list *types,
			  struct error *advice);
