// SPDX-License-Identifier: LGPL-2.1-or-later
#include "query/plan.h"

int plan_init(struct plan *plan, struct instance *instance, struct view *view,
	      enum reader_mode mode, uint64_t moment)
{
	*plan = (struct plan){ .view = view_ref(view),
			       .is_backward = mode == READ_BACKWARD,
			       .cpus = instance->cpus,
			       .last_count = EVERY_EVENT,
			       .is_stream = mode == READ_FOLLOW || mode == READ_RAW,
			       .needs_tgids = view_mentions_tgid(view),
			       .wall = &instance->wall,
			       .moment = moment,
			       .bounds.upper = POSITION_LAST };
	for (; view; view = view->outer) {
		plan->depends_on_now |= view->is_duration || view->time.kind == TIME_NOW ||
					view->time.kind == TIME_OF_DAY || view->key == VIEW_FOR;
		plan->depends_on_first |=
			view->time.kind == TIME_FROM_FIRST ||
			(view->time.kind == TIME_OF_DAY && !instance->source->is_live);
		/* A time that misses a saved trace is worth a word. */
		plan->depends_on_now |= view->key == VIEW_SINCE && !instance->source->is_live;
		plan->depends_on_first |= view->key == VIEW_UNTIL && !instance->source->is_live;
		plan->has_since |= view->is_duration || view->key == VIEW_SINCE;
	}
	/* Spans are made of all the events, and it is the spans that the other clauses narrow. */
	if (view_has(plan->view, VIEW_SPAN))
		return 0;
	view_narrow_cpus(plan->view, &plan->cpus);
	plan->last_count = view_last_count(plan->view);
	return event_filter_create(plan->view, instance,
				   mode == READ_HISTORY || mode == READ_BACKWARD, &plan->filter);
}

void plan_deinit(struct plan *plan)
{
	event_filter_destroy(plan->filter);
	view_unref(plan->view);
}

uint64_t plan_events_needed(const struct plan *plan)
{
	if (plan->last_count == EVERY_EVENT || plan->filter || plan->moment ||
	    view_keys(plan->view) &
		    (VIEW_BIT(VIEW_UNTIL) | VIEW_BIT(VIEW_AFTER) | VIEW_BIT(VIEW_FOR)))
		return 0;
	return MAX(plan->last_count, 1);
}

static bool looks_back(const struct view *view)
{
	while (view && !view->is_duration)
		view = view->outer;
	return view;
}

static int find_times(const struct plan *plan, const struct stream_set *set, uint64_t now,
		      uint64_t *since, uint64_t *until, struct error *error)
{
	uint64_t duration = view_duration(plan->view), start = plan->moment ?: now;
	struct trace_clock clock = set->clock;
	struct time_frame frame = { clock, set->clock_epoch, plan->wall, start, plan->first_time };
	int err = view_times(plan->view, &frame, since, until, error);

	if (err)
		return err;
	if (duration == UINT64_MAX) {
		if (view_has(plan->view, VIEW_WHEN) && !plan->is_stream)
			*until = MIN(*until, start);
		return 0;
	}
	if (!clock.in_nanoseconds)
		return fail(error, -EINVAL,
			    "for= needs a clock that counts seconds, and %s does not", clock.name);
	if (plan->is_all_past)
		start = *since ?: plan->first_time;
	else if (!looks_back(plan->view))
		*since = MAX(*since, start);
	*until = MIN(*until, start + MIN(duration, UINT64_MAX - 1 - start));
	return 0;
}

int plan_times_needed(const struct plan *plan, const struct stream_set *set, uint64_t now,
		      uint64_t *since, uint64_t *until, struct error *error)
{
	int err = find_times(plan, set, now, since, until, error);

	/* What is resumed from is not worth copying again. */
	for (const struct view *view = plan->view; view && !plan->is_backward; view = view->outer)
		if (view->key == VIEW_AFTER && view->token.position.time <= now &&
		    view->token.position.clock_epoch == set->clock_epoch)
			*since = MAX(*since, view->token.position.time);
	return err;
}

bool plan_skips_nothing(const struct plan *plan)
{
	const struct view *view = plan->view;

	while (view && (view->key == VIEW_CPU || view->key == VIEW_UNTIL))
		view = view->outer;
	return !view;
}

static void raise_lower(struct bounds *bounds, struct position position)
{
	if (position_compare(position, bounds->lower) > 0)
		bounds->lower = position;
}

static void limit_upper(struct bounds *bounds, struct position position, bool is_time)
{
	if (position_compare(position, bounds->upper) < 0) {
		bounds->upper = position;
		bounds->upper_is_time = is_time;
	}
}

void bounds_end_at(struct bounds *bounds, uint32_t clock_epoch, uint64_t time)
{
	limit_upper(bounds, (struct position){ clock_epoch, time, UINT32_MAX, UINT64_MAX }, true);
}

static void apply_after(struct plan *plan, const struct token *token)
{
	struct bounds *bounds = &plan->bounds;
	struct position next = token->position;

	next.seq += plan->is_backward ? -1 : 1;
	if (plan->is_backward)
		limit_upper(bounds, next, false);
	else
		raise_lower(bounds, next);
	if (!position_compare(next, plan->is_backward ? bounds->upper : bounds->lower)) {
		plan->resumes = true;
		plan->resumed = *token;
	}
}

int plan_set_bounds(struct plan *plan, const struct stream_set *set, struct error *error)
{
	uint64_t since, until;
	int err = find_times(plan, set, set->now, &since, &until, error);

	if (err)
		return err;
	plan->has_since |= since != 0;
	if (since)
		raise_lower(&plan->bounds,
			    (struct position){ .clock_epoch = set->clock_epoch, .time = since });
	if (until != UINT64_MAX)
		bounds_end_at(&plan->bounds, set->clock_epoch, until);
	for (const struct view *view = plan->view; view; view = view->outer)
		if (view->key == VIEW_AFTER)
			apply_after(plan, &view->token);
	return 0;
}

void plan_start_at(struct plan *plan, struct position first)
{
	raise_lower(&plan->bounds, first);
	plan->resumes &= plan->is_backward;
	plan->has_since = false;
}

void plan_resume_after(struct plan *plan, struct position position)
{
	if (position_compare(position, plan->bounds.lower) >= 0)
		apply_after(plan, &(struct token){ .position = position });
}

struct bounds plan_bounds(const struct plan *plan, const struct stream_set *set,
			  const struct cpu_stream *stream)
{
	struct bounds bounds = plan->bounds;

	if (stream->cut_time)
		bounds_end_at(&bounds, set->clock_epoch, stream->cut_time);
	return bounds;
}

struct resume plan_resume(const struct plan *plan, const struct stream_set *set,
			  const struct cpu_stream *stream, struct file_ends *ends)
{
	struct resume resume = { .mode = RESUME_BY_TIME, .after = plan->resumed.position };
	bool is_its_cpu = resume.after.cpu == stream->cpu;

	if (!plan->resumes || (plan->is_backward && !is_its_cpu))
		return (struct resume){ .mode = plan->has_since ? RESUME_SINCE : RESUME_NONE,
					.after = plan->bounds.lower };
	if (plan->is_backward || !stream->is_numbered)
		return resume;
	if (is_its_cpu)
		resume.told = resume.after;
	if (file_ends_find(ends, &plan->resumed, stream->cpu, &resume.told) || is_its_cpu)
		resume.mode = seq_run(resume.told.seq) ? RESUME_BY_SEQUENCE : RESUME_BY_TIME;
	/* An event that had no number may have one by now, so only its time names it. */
	if (resume.mode == RESUME_BY_TIME && resume.told.seq && !trace_clock_is_coarse(set->clock))
		resume.told.seq = UINT64_MAX - 1;
	return resume;
}
