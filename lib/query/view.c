// SPDX-License-Identifier: LGPL-2.1-or-later
#include "query/view.h"

#include <strings.h>

#include "control/setup.h"
#include "source/event_pattern.h"

struct view *view_ref(struct view *view)
{
	if (view)
		view->refs++;
	return view;
}

/* NOLINTNEXTLINE(misc-no-recursion): a trigger has none of its own. */
void view_unref(struct view *view)
{
	while (view && !--view->refs) {
		struct view *outer = view->outer;

		free(view->clause);
		buf_deinit(&view->items);
		array_deinit(&view->pids);
		free(view->cpus);
		filter_destroy(view->filter);
		view_unref(view->trigger);
		free(view);
		view = outer;
	}
}

unsigned int view_keys(const struct view *view)
{
	unsigned int mask = 0;

	for (; view; view = view->outer)
		mask |= VIEW_BIT(view->key);
	return mask;
}

bool view_names_event(const struct view *clause, const char *system, const char *name)
{
	view_for_each_item(pattern, clause)
		if (event_pattern_matches(pattern, system, name))
			return true;
	return false;
}

const struct view *view_find(const struct view *view, enum view_key key)
{
	while (view && view->key != key)
		view = view->outer;
	return view;
}

bool view_shows_event(const struct view *view, const char *system, const char *name)
{
	for (; view; view = view->outer)
		if (view->key == VIEW_EVENT && !view_names_event(view, system, name))
			return false;
	return true;
}

bool view_takes_column(const struct view *view, const char *name)
{
	for (; view; view = view->outer) {
		if (view->key != VIEW_BY && view->key != VIEW_FIELDS && view->key != VIEW_VALUE)
			continue;
		view_for_each_item(item, view)
			if (!strncasecmp(item, name, strlen(name)) &&
			    strchr(".", item[strlen(name)]))
				return true;
	}
	return false;
}

bool view_mentions_tgid(const struct view *view)
{
	return view_has(view, VIEW_TGID) || view_takes_column(view, "tgid");
}

unsigned int view_stacks(const struct view *view)
{
	unsigned int kinds = 0;

	for (; view; view = view->outer)
		if (view->key == VIEW_STACK)
			kinds |= view->amount;
	return kinds;
}

static uint64_t least_count(const struct view *view, enum view_key key)
{
	uint64_t count = UINT64_MAX;

	for (; view; view = view->outer)
		if (view->key == key && !view->is_duration)
			count = MIN(count, view->amount);
	return count;
}

uint64_t view_last_count(const struct view *view)
{
	return least_count(view, VIEW_LAST);
}

uint64_t view_top(const struct view *view)
{
	return least_count(view, VIEW_TOP);
}

uint64_t view_duration(const struct view *view)
{
	return least_count(view, VIEW_FOR);
}

bool view_follows(const struct view *view)
{
	while (view && setup_word_of(view->clause) != WORD_FOLLOW)
		view = view->outer;
	return view;
}

void view_narrow_cpus(const struct view *view, struct cpu_set *cpus)
{
	for (; view; view = view->outer)
		if (view->key == VIEW_CPU)
			cpu_set_intersect(cpus, view->cpus);
}

static int apply_times(const struct view *view, const struct time_frame *frame, uint64_t *since,
		       uint64_t *until, struct error *error)
{
	if (view->key == VIEW_TIME)
		return time_frame_check_wall(frame, error);
	if (view->key == VIEW_SINCE || view->key == VIEW_UNTIL)
		return written_time_apply(&view->time, frame, view->key == VIEW_UNTIL,
					  view->key == VIEW_UNTIL ? until : since, error);
	if (view->is_duration && !frame->clock.in_nanoseconds)
		return fail(error, -EINVAL, "the %s clock does not count seconds",
			    frame->clock.name);
	if (view->is_duration)
		*since = MAX(*since, frame->now - MIN(frame->now, view->amount));
	return 0;
}

int view_times(const struct view *view, const struct time_frame *frame, uint64_t *since,
	       uint64_t *until, struct error *error)
{
	struct error cause;

	*since = 0;
	*until = UINT64_MAX;
	for (; view; view = view->outer)
		if (apply_times(view, frame, since, until, &cause))
			return fail(error, -EINVAL, "view '%s': %s", view->clause, cause.message);
	return 0;
}
