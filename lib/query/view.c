// SPDX-License-Identifier: LGPL-2.1-or-later
#include "query/view.h"

#include "base/parse.h"
#include "control/setup.h"
#include "source/event_pattern.h"

#define TEXT_DECIMALS 6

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
			if (skip_prefix(item, name) && strchr(".", item[strlen(name)]))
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

static int read_time(const struct view *view, struct trace_clock clock, uint64_t now, uint64_t *ret,
		     struct error *error)
{
	const struct written_time *time = &view->time;

	if (!clock.in_nanoseconds && (time->decimals || view->is_duration))
		return fail(error, -EINVAL, "view '%s': the %s clock does not count seconds",
			    view->clause, clock.name);
	if (view->is_duration) {
		*ret = now - MIN(now, view->amount);
	} else if (time->is_now || !clock.in_nanoseconds) {
		*ret = time->is_now ? now : time->whole;
	} else if (time->whole >= UINT64_MAX / SEC) {
		return fail(error, -EINVAL, "view '%s': expected seconds, such as 342.018454",
			    view->clause);
	} else {
		/* Text rounds to microseconds, so such a time stands for all that print so. */
		*ret = time->whole * SEC + time->nanoseconds;
		if (time->decimals <= TEXT_DECIMALS)
			*ret = view->key == VIEW_UNTIL ? *ret + 499 : *ret - MIN(*ret, 500);
	}
	return 0;
}

int view_times(const struct view *view, struct trace_clock clock, uint64_t now, uint64_t *since,
	       uint64_t *until, struct error *error)
{
	*since = 0;
	*until = UINT64_MAX;
	for (; view; view = view->outer) {
		uint64_t time;
		int err;

		if (view->key != VIEW_SINCE && view->key != VIEW_UNTIL && !view->is_duration)
			continue;
		err = read_time(view, clock, now, &time, error);
		if (err)
			return err;
		if (view->key == VIEW_UNTIL)
			*until = MIN(*until, time);
		else
			*since = MAX(*since, time);
	}
	return 0;
}
