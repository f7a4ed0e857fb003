/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The clauses of a view that look at each event, worked out once for each type. Not thread-safe. */
#pragma once

#include "query/view.h"

struct event_filter;

/* Gives NULL if @view lets every event through. @view must outlive the event_filter. */
int event_filter_create(const struct view *view, struct error_log *log, struct event_filter **ret);
void event_filter_destroy(struct event_filter *event_filter);

/*
 * Takes the events that do not pass out of @batch, from item *@first on, and moves that past those
 * that it has judged: all, unless it fails. Gaps stay.
 */
int event_filter_apply(struct event_filter *event_filter, struct batch *batch, size_t *first);
