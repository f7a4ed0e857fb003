/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The kernel's event filter language. */
#pragma once

#include "base/error.h"
#include "task/fields.h"

#define FILTER_MAX_DEPTH 64

/* A parsed expression, not yet tied to an event type. Immutable. */
struct filter;

/* -EINVAL, with where and what was expected. */
int filter_parse(const char *text, struct filter **ret, struct error *error);
void filter_destroy(struct filter *filter);

struct comparison {
	const char *field; /* with any "task." or ".comm" */
	const char *word;  /* NULL if the operand is not text, or is several names */
	bool is_glob;
	const uint64_t *equals; /* NULL unless it is FIELD==NUMBER */
};

/* Stops at the first for which @visit is true, and says whether there was one. */
bool filter_find_comparison(const struct filter *filter,
			    bool (*visit)(void *context, struct comparison comparison),
			    void *context);

/* Whether an event could match if its string field @field is @text, whatever its others are. */
bool filter_may_match(const struct filter *filter, const char *field, const char *text);

struct call;
struct source;

/* What a filter's words mean in one trace. */
struct filter_scope {
	field_set unshadowed; /* these fields may be written without "task." or "stack." */
	struct catalog *catalog;

	/* The traced machine is asked only if a name needs it: see source/kernel/architecture.h. */
	struct source *source;
	void (*identify_call)(struct source *source, const char *name, struct call *call);
	const char *(*name_error)(struct source *source, int number);
};

/* A filter tied to one type's fields. It borrows from the filter. Immutable. */
struct bound_filter;

/* Gives NULL if no event of @type can match, as when it lacks a field that @filter names. */
int filter_bind(const struct filter *filter, const struct event_type *type,
		const struct filter_scope *scope, struct bound_filter **ret);
void bound_filter_destroy(struct bound_filter *bound);

/* Whether any event of @type could match. It also returns true if memory runs out. */
bool filter_fits(const struct filter *filter, const struct event_type *type,
		 const struct filter_scope *scope);

/* For a filter that fits none of @types: -EINVAL if that is for a name which a number lacks. */
int filter_check_names(const struct filter *filter, const struct filter_scope *scope,
		       const struct type_list *types, struct error *error);

/*
 * Appends @filter in the kernel's syntax. False unless the kernel would judge each event of @type
 * as we do.
 */
bool filter_print_for_kernel(const struct filter *filter, const struct event_type *type,
			     const struct filter_scope *scope, struct buf *out);

#define FILTER_CACHE_SIZE 32

/* What one thread matches the events of one batch with. The caches start zeroed. */
struct filter_context {
	struct symtab *symtab;
	struct task_store *tasks;   /* may be NULL */
	struct lookahead lookahead; /* borrowed */
	unsigned int stacks;	    /* the kinds in view */
	struct frame_table frames;
	bool has_failed; /* for want of memory, so a result may be wrong */

	struct name_cache names;
	struct cached_result {
		const struct filter_node *comparison;
		struct validity validity;
		bool is_true;
	} results[FILTER_CACHE_SIZE];
};

/* @item is an event of the bound type. */
bool bound_filter_matches(const struct bound_filter *bound, struct item item,
			  struct filter_context *context);
