// SPDX-License-Identifier: LGPL-2.1-or-later
#include "tree/refusal.h"

#include "export/export.h"
#include "stage/span/span.h"
#include "tree/start.h"

/* For each view that only some files can honour. */
static const char *const advice[VIEW_KEY_COUNT] = {
	[VIEW_SPAN] =
		"it has the kernel's own records; read history.jsonl or history.csv for spans",
	[VIEW_FIELDS] =
		"that picks the columns of history.csv and history.tsv; a summary takes by=",
	[VIEW_BY] = "read summary, histogram, folded or flamegraph.svg",
	[VIEW_VALUE] =
		"read summary, histogram, folded or flamegraph.svg, or add top=N for history",
	[VIEW_TOP] = "read history for the top events, or summary for the top groups",
	[VIEW_EVERY] = "read summary or histogram",
	[VIEW_TIME] =
		"it has the kernel's own times; an export keeps the time of day beside them unasked",
};

static int check_spans(const struct view *view, struct error *error)
{
	const struct view *span = view_find(view, VIEW_SPAN);

	if (span && view_has(span->outer, VIEW_SPAN))
		return fail(error, -EINVAL, "a path takes one span=: leave out the other");
	if (span && view_has(view, VIEW_AFTER))
		return fail(error, -EINVAL, "after= cannot resume among spans: write since=");
	for (; view; view = view->outer) {
		if (view->key != VIEW_EVENT)
			continue;
		if (!span && view->needs_span)
			return fail(error, -EINVAL, "%.200s names spans: write span=KIND",
				    view->clause);
		if (span && !view_names_event(view, SPAN_SYSTEM, span_event_name(span->span)))
			return fail(
				error, -EINVAL,
				"%.200s would leave nothing, since span= replaces the events: write filter=, as in filter=name==openat",
				view->clause);
	}
	return 0;
}

/* These views choose among spans. Applied to their events, they would part ends from beginnings. */
static int check_export_of_spans(const struct view *view, struct error *error)
{
	unsigned int of_spans = VIEW_BIT(VIEW_EVENT) | VIEW_BIT(VIEW_FILTER) | VIEW_BIT(VIEW_COMM) |
				VIEW_BIT(VIEW_CPU) | VIEW_BIT(VIEW_LAST);

	if (span_reach(view_find(view, VIEW_SPAN)) == REACHES_ANY_TASK)
		of_spans |= VIEW_BIT(VIEW_PID) | VIEW_BIT(VIEW_TGID);
	for (; view; view = view->outer)
		if (VIEW_BIT(view->key) & of_spans && !view->is_duration)
			return fail(
				error, -EINVAL,
				"an export has the events that spans are made of, so it cannot take %.200s: write that when you read the export",
				view->clause);
	return 0;
}

static bool has_lead_time(const struct view *view)
{
	while (view && !(view->key == VIEW_LAST && view->is_duration))
		view = view->outer;
	return view;
}

int file_refuses(const struct file_type *type, const struct place *place, struct error *error)
{
	const struct view *view = place->view, *when = view_find(view, VIEW_WHEN);
	unsigned int keys = view_keys(view);
	bool ranks_events = !(type->honours & VIEW_BIT(VIEW_BY));

	if (!type->sink)
		return 0;
	if (file_exports_span_events(type, place)) {
		if (check_export_of_spans(view, error))
			return -EINVAL;
		keys &= ~VIEW_BIT(VIEW_SPAN);
	}
	for (enum view_key key = 0; key < VIEW_KEY_COUNT; key++)
		if (advice[key] && keys & ~type->honours & VIEW_BIT(key))
			return fail(error, -EINVAL, "this file cannot take %s: %s",
				    view_key_name(key), advice[key]);
	if (type->needs_seconds && *place->instance->saved_clock.name &&
	    export_check_clock(place->instance->saved_clock, error))
		return -EINVAL;
	if (type->needs_value && !view_value_name(view))
		return fail(error, -EINVAL, "a histogram needs value=FIELD, or span=KIND");
	if (ranks_events && keys & VIEW_BIT(VIEW_TOP) && !view_value_name(view))
		return fail(error, -EINVAL, "top= needs a number to rank by: add value=FIELD");
	if (ranks_events && keys & VIEW_BIT(VIEW_VALUE) && !(keys & VIEW_BIT(VIEW_TOP)))
		return fail(error, -EINVAL, "this file cannot take value= alone: %s",
			    advice[VIEW_VALUE]);
	if (when && view_has(when->outer, VIEW_WHEN))
		return fail(error, -EINVAL,
			    "a path takes one when=: write its events as a list, A,B");
	if (file_starts_trace(type, place) && !start_names_events(view))
		return fail(
			error, -EINVAL,
			"under start/, the path says what to trace: add event=, span=, kprobe=, uprobe=, function= or graph=");
	if (file_starts_trace(type, place) && !when && has_lead_time(view))
		return fail(
			error, -EINVAL,
			"a new trace has no past for last= to go back into: write for=, or add when=EVENT");
	return check_spans(view, error);
}
