// SPDX-License-Identifier: LGPL-2.1-or-later
/* span=irq, softirq, work and marker: stretches that have a name, and may be within each other. */
#include "stage/span/matcher.h"

enum {
	IDENTITY,
	NAME
};
enum {
	MESSAGE
};

static const struct span_shape with_name = { { "__data_loc char[] name" },
					     "%s",
					     .arguments = ", __get_str(name)" };

static int32_t owner_of(const struct matcher *matcher, const struct edge *edge)
{
	return matcher->kind.is_per_cpu ? (int32_t)edge->cpu : task_key(edge);
}

/* No handler runs within itself, so an earlier entry has lost its exit. */
static void enter(struct matcher *matcher, struct edge *edge)
{
	int32_t owner = owner_of(matcher, edge);
	struct slot *slot = slot_get(matcher, KEY(owner));

	edge->tag = edge_number(edge, IDENTITY);
	if (unwind_to(matcher, slot, edge->tag))
		pairing_give_up(&matcher->pairing, slot);
	if (slot)
		span_begin(matcher, slot, edge);
}

static void leave(struct matcher *matcher, struct edge *edge)
{
	int32_t owner = owner_of(matcher, edge);
	struct slot *slot = slot_find(matcher, KEY(owner));
	struct span *span;

	if (!unwind_to(matcher, slot, edge_number(edge, IDENTITY)))
		return;
	span = span_to(matcher, slot, edge);
	span->values[0].text = matcher_show(matcher, &span->beginning->edge, NAME);
	span_end(matcher, slot, span);
}

static enum span_outcome describe(struct matcher *matcher, struct span *span,
				  enum span_outcome outcome, uint64_t within)
{
	span->values[0].text = matcher_show(matcher, &span->beginning->edge, NAME);
	return outcome;
}

#define HANDLER_KIND(entry, exit, identity, name)                                  \
	&with_name, { entry, exit },                                               \
		.describe = describe,                                              \
		.rules = { { entry, BEGINS, enter, .fields = { identity, name } }, \
			   { exit, ENDS, leave, .fields = { identity } } }

const struct kind irq_kind = { HANDLER_KIND("irq:irq_handler_entry", "irq:irq_handler_exit", "irq",
					    "name"),
			       .is_per_cpu = true };

const struct kind softirq_kind = {
	HANDLER_KIND("irq:softirq_entry", "irq:softirq_exit", "vec", "vec"), .is_per_cpu = true
};

const struct kind work_kind = { HANDLER_KIND("workqueue:workqueue_execute_start",
					     "workqueue:workqueue_execute_end", "work", "function"),
				.dies_with_task = true };

/* Markers, as Android's atrace writes them. */

static struct bytes message_of(const struct edge *edge)
{
	struct bytes text = edge_text(edge, MESSAGE);

	while (text.len && (text.data[text.len - 1] == '\n' || text.data[text.len - 1] == '\r'))
		text.len--;
	return text;
}

/* Whether it is "B|pid|name". */
static bool find_name(struct bytes text, struct bytes *name)
{
	size_t at = strlen("B|");

	if (text.len < at || memcmp(text.data, "B|", at) != 0)
		return false;
	while (at < text.len && text.data[at] >= '0' && text.data[at] <= '9')
		at++;
	if (at < text.len && text.data[at++] != '|')
		return false;
	*name = (struct bytes){ text.data + at, text.len - at };
	return true;
}

static bool is_end(struct bytes text)
{
	return text.len && text.data[0] == 'E' && (text.len == 1 || text.data[1] == '|');
}

/* The pid in a marker is its process's. It is each thread's markers that nest. */
static void mark(struct matcher *matcher, struct edge *edge)
{
	struct bytes text = message_of(edge), name;
	int32_t owner = task_key(edge);
	struct slot *slot;
	struct span *span;

	if (find_name(text, &name) && (slot = slot_get(matcher, KEY(owner))))
		span_begin(matcher, slot, edge);
	slot = is_end(text) ? slot_find(matcher, KEY(owner)) : NULL;
	if (!slot || !slot->innermost)
		return;
	span = span_to(matcher, slot, edge);
	find_name(message_of(&span->beginning->edge), &span->values[0].text);
	span_end(matcher, slot, span);
}

static enum span_outcome describe_marker(struct matcher *matcher, struct span *span,
					 enum span_outcome outcome, uint64_t within)
{
	find_name(message_of(&span->beginning->edge), &span->values[0].text);
	return outcome;
}

#define MARKERS "what is written to trace_marker (ftrace:print)"

const struct kind marker_kind = { &with_name,
				  { MARKERS, MARKERS },
				  .dies_with_task = true,
				  .describe = describe_marker,
				  .rules = { { "ftrace:print", BEGINS | ENDS, mark,
					       .fields = { "buf" } } } };
