// SPDX-License-Identifier: LGPL-2.1-or-later
/* Makes spans of the beginnings that have no end: those that are given up, and those still open. */
#include "stage/span/matcher.h"

/* A beginning that is open at an edge. */
struct pending {
	const struct open_span *beginning;
	const struct open_span *inner; /* the one directly within it, or NULL */
	size_t order;
};

struct pending_list {
	ARRAY_OF(struct pending);
};

/* Whether the only task that could end the span has exited by @time. */
static bool has_died(const struct matcher *matcher, const struct edge *beginning, uint64_t time)
{
	uint64_t exited_at;

	if (!matcher->kind.dies_with_task)
		return false;
	exited_at = task_store_life(reader_streams(matcher->reader)->tasks, beginning->task.pid,
				    beginning->time, NULL)
			    .exited_at;
	return exited_at && exited_at <= time;
}

static uint64_t time_since(const struct open_span *beginning, uint64_t time)
{
	return time - MIN(time, beginning->edge.time);
}

static void give(struct matcher *matcher, struct pending pending, enum span_outcome outcome,
		 uint64_t time, uint64_t shown_time, bool is_final)
{
	const struct open_span *beginning = pending.beginning;
	const struct kind *kind = &matcher->kind;
	struct edge end = { .time = shown_time, .cpu = beginning->edge.cpu };
	struct span span = { beginning,
			     &end,
			     beginning->edge.time,
			     time_since(beginning, time),
			     &beginning->edge.task,
			     beginning->stacks,
			     .shape = kind->open_shape ?: kind->shape,
			     .is_cut = beginning->is_cut };
	uint64_t within = beginning->children;

	if (!matcher_wants_span(matcher, span.task, &beginning->edge))
		return;
	if (pending.inner)
		within += time_since(pending.inner, time);
	if (kind->describe)
		outcome = kind->describe(matcher, &span, outcome, within);
	if (outcome == SPAN_NONE)
		return;
	/* One that is in doubt may yet end, and must not be counted at every edge. */
	if (outcome != SPAN_UNPAIRED || is_final)
		span_give(matcher, &span, outcome);
}

void span_give_up(struct matcher *matcher, const struct open_span *beginning)
{
	const struct block_entry *now = matcher->item->entry;
	uint64_t time = beginning->edge.time;

	/* The next task to have a dead one's pid is no sign of a missing event. */
	if (!matcher->is_losing && now && has_died(matcher, &beginning->edge, now->time))
		return;
	give(matcher, (struct pending){ .beginning = beginning }, SPAN_UNPAIRED, time, time, true);
}

void span_give_up_edge(struct matcher *matcher, const struct edge *edge)
{
	span_give_up(matcher, &(struct open_span){ .edge = *edge });
}

static int compare_pending(const void *left, const void *right)
{
	const struct pending *a = left, *b = right;

	if (a->beginning->edge.time != b->beginning->edge.time)
		return a->beginning->edge.time < b->beginning->edge.time ? -1 : 1;
	return (a->order > b->order) - (a->order < b->order);
}

/* Some CPU's events after such a beginning are no longer held, and its end may be among them. */
static bool is_blind_to(const struct matcher *matcher, const struct open_span *beginning)
{
	uint64_t blind_until = matcher->visibility.blind_until;

	return blind_until && beginning->edge.time <= blind_until && !matcher->kind.is_per_cpu;
}

static void list_open(struct matcher *matcher, struct slot *slot, uint64_t time,
		      struct pending_list *list)
{
	struct open_span *inner = NULL;

	matcher_move_to(matcher, slot->innermost->edge.cpu);
	slot_refresh(matcher, slot);
	for (struct open_span *open = slot->innermost, *outer; open; open = outer) {
		outer = open->outer;
		if (is_blind_to(matcher, open))
			pairing_withdraw(&matcher->pairing, slot, open);
		else if (has_died(matcher, &open->edge, time))
			continue;
		else if (array_add(list, (struct pending){ open, inner, list->count }))
			inner = open;
		else
			matcher_fail(matcher, -ENOMEM);
	}
}

void matcher_give_open_spans(struct matcher *matcher, uint64_t time, uint64_t shown_time,
			     bool is_last)
{
	auto_array struct pending_list list = { 0 };

	hash_map_for_each(struct slot, slot, &matcher->pairing.slots)
		if (slot->innermost)
			list_open(matcher, slot, time, &list);
	/* They all have one time, so the oldest goes first. */
	if ((matcher->gives_open || matcher->strace) && list.count)
		qsort(list.items, list.count, sizeof(*list.items), compare_pending);
	array_for_each(pending, &list)
		give(matcher, *pending, SPAN_OPEN, time, shown_time, is_last);
}
