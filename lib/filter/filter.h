/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The kernel's event filter language. */
#pragma once

#include "base/error.h"
#include "block/batch.h"

#define FILTER_MAX_DEPTH 64

/* A parsed expression, not yet tied to an event type. Immutable. */
struct filter;

/* -EINVAL, with where and what was expected. */
int filter_parse(const char *text, struct filter **ret, struct error *error);
void filter_destroy(struct filter *filter);

struct comparison {
	const char *field;
	const char *word; /* NULL if the operand is not text */
	bool is_glob;
	const uint64_t *equals; /* NULL unless it is FIELD==NUMBER */
};

/* Stops at the first for which @visit is true, and says whether there was one. */
bool filter_find_comparison(const struct filter *filter,
			    bool (*visit)(void *context, struct comparison comparison),
			    void *context);

/* A filter tied to one type's fields. It borrows from the filter. Immutable. */
struct bound_filter;

/* Gives NULL if no event of @type can match, as when it lacks a field that @filter names. */
int filter_bind(const struct filter *filter, const struct event_type *type,
		struct bound_filter **ret);
void bound_filter_destroy(struct bound_filter *bound);

/* Whether any event of @type could match. It also returns true if memory runs out. */
bool filter_fits(const struct filter *filter, const struct event_type *type);

/*
 * Appends @filter in the kernel's syntax. False unless the kernel would judge each event of @type
 * as we do.
 */
bool filter_print_for_kernel(const struct filter *filter, const struct event_type *type,
			     struct buf *out);

/* @item is an event of the bound type. */
bool bound_filter_matches(const struct bound_filter *bound, struct item item,
			  struct symtab *symtab);
