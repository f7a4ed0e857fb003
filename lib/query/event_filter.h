/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The views of a query that look at each event, worked out once for each type. Thread-safe. */
#pragma once

#include "query/query.h"
#include "query/range.h"
#include "syscall/pointee.h"

#define RULE_CACHE_SIZE 256

struct event_filter;

struct filter_scope filter_scope_of(struct source *source, field_set unshadowed);

/*
 * Gives NULL if @query lets every event through. @query and @instance must outlive the filter. With
 * @is_repeatable, it judges an event the same each time, whatever tasks have come and gone since.
 */
int event_filter_create(const struct query *query, struct instance *instance, bool is_repeatable,
			struct event_filter **ret);
/* @tasks is that of the streams that it is to filter, and must outlive its use. Both may be NULL.
 */
void event_filter_use_tasks(struct event_filter *filter, struct task_store *tasks);
/* Has it keep every switch, even of a task that the trace leaves out. @filter may be NULL. */
void event_filter_keep_switches(struct event_filter *filter);

/* Keeps the readings of @pointees, which only the views of tasks then narrow. */
void event_filter_keep_readings(struct event_filter *filter, pointee_set pointees);
/* The same for every event of such a task. */
void event_filter_keep_readers(struct event_filter *filter);
/* For spans, which only their stage can list: they decide which attributes need no "task.". */
void event_filter_use_types(struct event_filter *filter, const struct type_list *types);

/* Whether it judges events by their stacks, so that a reader must look ahead. Accepts NULL. */
bool event_filter_reads_stacks(const struct event_filter *filter);

void event_filter_destroy(struct event_filter *filter);

/* For an event now and then. It is true if @filter is NULL, reads stacks, or lacks memory. */
bool event_filter_may_keep(struct event_filter *filter, struct item item, struct symtab *symtab);

struct cached_rule {
	uint32_t id_plus_one;
	uint32_t unwanted_plus_one; /* the same, if no event of that type passes; else 0 */
	const struct rule *rule;
};

/* One thread's caches, for as long as it holds the blocks that it has filtered. */
struct filter_pass {
	struct event_filter *filter;
	struct filter_context context;
	const struct task *last_task;
	bool last_task_passes;
	struct membership_cache *members; /* NULL until it is needed */

	uint32_t generation;
	struct cached_rule rules[RULE_CACHE_SIZE];
};

/* @filter may be NULL. It borrows @lookahead, in which it finds the stacks of the last events. */
void filter_pass_init(struct filter_pass *pass, struct event_filter *filter, struct symtab *symtab,
		      const struct lookahead *lookahead);
void filter_pass_deinit(struct filter_pass *pass);
#define auto_filter_pass __attribute__((cleanup(filter_pass_deinit)))

/* Returns 1 if @event passes, 0 if not, or -ENOMEM. */
int filter_pass_keeps(struct filter_pass *pass, struct item event);

/* Writes @run's gaps and passing events at @to. Returns their end; NULL if out of memory. */
struct item *filter_pass_select(struct filter_pass *pass, const struct run *run, bool is_backward,
				struct item *to);
