/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The one mechanism under every kind of span. A rule finds the slot of its event's key, and then
 * begins or ends a span in it. By the time that it has the slot, whatever a loss may have touched
 * is gone from there.
 */
#pragma once

#include "decode/print/printer.h"
#include "stage/span/block_notes.h"
#include "stage/span/kind.h"
#include "stage/span/visibility.h"
#include "stage/span/writer.h"

/* The task that a CPU was last seen to switch to. */
struct occupant {
	int32_t pid;
	bool is_known;
	uint64_t losses; /* the CPU's, as of then */
};

struct matcher {
	struct kind kind;
	const char *name;
	struct instance *instance;
	struct trace_clock clock;
	struct pairing pairing;
	struct visibility visibility;
	struct span_writer writer;
	struct pid_set *tasks;	/* whose spans are wanted; NULL for all */
	bool is_for_some_tasks; /* by that, or by a view */
	int err;		/* the first */

	/* For the rules. */
	struct printer *printer;
	struct buf text;
	struct occupant *occupants; /* by CPU */
	const struct architecture *architecture;
	bool has_bystanders;
	bool has_entries;     /* of any system call */
	bool has_raw_entries; /* and so of every one */
	struct block_notes block_notes;

	/* The event that is being matched, and where its spans go. */
	const struct batch *in;
	const struct item *item;
	struct batch *out;
	struct span span;
};

/* Every CPU has an idle task of its own, and they all have pid 0. */
static inline int32_t task_key(const struct edge *edge)
{
	return edge->task.pid ?: -1 - (int32_t)edge->cpu;
}

static inline bool matcher_wants(const struct matcher *matcher, int32_t pid)
{
	const struct scope *scope = matcher->instance->scope;

	/* The kernel omits some events of a trace's own readers, whose spans would all be unpaired.
	 */
	if (unlikely(scope && scope->left_out) && pid_set_has(scope->left_out, pid))
		return false;
	return !matcher->tasks || pid_set_has(matcher->tasks, pid);
}

/* What begins in an interrupt is not a reader's own, though that was the task that it landed on. */
static inline bool matcher_wants_span(const struct matcher *matcher, const struct task *task,
				      const struct edge *beginning)
{
	const struct scope *scope = matcher->instance->scope;

	if (likely(!scope || !scope->left_out))
		return !matcher->tasks || pid_set_has(matcher->tasks, task->pid);
	if (!pid_set_has(scope->left_out, task->pid) && !pid_set_has(scope->left_out, task->tgid))
		return true;
	/* A scheduler's span is about the task that is woken, wherever that is done from. */
	return matcher->kind.reach != REACHES_NEIGHBOURS &&
	       record_is_in_interrupt(&beginning->record);
}

#define KEY(value) ((struct bytes){ (const uint8_t *)&(value), sizeof(value) })

/* NULL if there is none. */
struct slot *slot_find(struct matcher *matcher, struct bytes key);
/* Adds it if there is none, which may remove any other. NULL if that fails. */
struct slot *slot_get(struct matcher *matcher, struct bytes key);

/* Begins a span within any that @slot has. NULL if that fails. */
struct open_span *span_begin(struct matcher *matcher, struct slot *slot, const struct edge *edge);
/* The same, with @stacks in place of the event's own. */
struct open_span *span_begin_with(struct matcher *matcher, struct slot *slot,
				  const struct edge *edge, const struct stacks *stacks);

/*
 * The span from the slot's innermost beginning to @end, about the task of its beginning. The caller
 * sets each of its values. It lasts until the next call.
 */
static inline struct span *span_to(struct matcher *matcher, const struct slot *slot,
				   const struct edge *end)
{
	struct span *span = &matcher->span;

	span->beginning = slot->innermost;
	span->end = end;
	span->duration = end->time - slot->innermost->edge.time;
	span->task = &slot->innermost->edge.task;
	span->stacks = slot->innermost->stacks;
	span->shape = matcher->kind.shape;
	span->has_callers = false;
	return span;
}

/* Gives out @span, which is the slot's innermost. If the kind has many keys, @slot may go. */
void span_end(struct matcher *matcher, struct slot *slot, const struct span *span);

/* The innermost beginning that has @tag, after giving up those within it. NULL if none has. */
struct open_span *unwind_to(struct matcher *matcher, struct slot *slot, uint64_t tag);

/* As the event's text shows the rule's field @index. It lasts until the next call. */
struct bytes matcher_show(struct matcher *matcher, const struct edge *edge, size_t index);

static inline struct bytes matcher_text(const struct matcher *matcher)
{
	return (struct bytes){ (const uint8_t *)matcher->text.data, matcher->text.len };
}
