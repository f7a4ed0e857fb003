// SPDX-License-Identifier: LGPL-2.1-or-later
#include "stage/span/matcher.h"

static uint64_t losses_in_scope(const struct matcher *matcher, bool *is_dark)
{
	const struct visibility *visibility = &matcher->visibility;
	const struct cpu_sight *cpu = &visibility->cpus[matcher->item->block->origin.cpu];

	*is_dark = matcher->kind.is_per_cpu ? cpu->is_dark : visibility->dark_count;
	return matcher->kind.is_per_cpu ? cpu->losses : visibility->losses;
}

static __attribute__((noinline)) struct slot *forget(struct matcher *matcher, struct slot *slot,
						     uint64_t losses)
{
	pairing_give_up_all(&matcher->pairing, slot);
	slot->losses = losses;
	slot->owed_ends = 0;
	memset(&slot->state, 0, sizeof(slot->state));
	return slot;
}

/* A loss costs nothing until a key is next used, however many spans are open. */
static inline struct slot *refresh(struct matcher *matcher, struct slot *slot)
{
	bool is_dark;
	uint64_t losses = losses_in_scope(matcher, &is_dark);

	return unlikely(slot->losses != losses || is_dark) ? forget(matcher, slot, losses) : slot;
}

struct slot *slot_find(struct matcher *matcher, struct bytes key)
{
	struct slot *slot = pairing_find(&matcher->pairing, key);

	return slot ? refresh(matcher, slot) : NULL;
}

struct slot *slot_get(struct matcher *matcher, struct bytes key)
{
	struct slot *slot =
		pairing_find(&matcher->pairing, key) ?: pairing_add(&matcher->pairing, key);

	if (!slot)
		matcher->err = -ENOMEM;
	return slot ? refresh(matcher, slot) : NULL;
}

struct open_span *span_begin_with(struct matcher *matcher, struct slot *slot,
				  const struct edge *edge, const struct stacks *stacks)
{
	struct open_span *open_span = pairing_open(&matcher->pairing, slot, edge, stacks);

	if (!open_span)
		matcher->err = -ENOMEM;
	return open_span;
}

struct open_span *span_begin(struct matcher *matcher, struct slot *slot, const struct edge *edge)
{
	struct stacks stacks = stacks_of(matcher->in, *matcher->item);

	return span_begin_with(matcher, slot, edge, &stacks);
}

static int find_layout(struct matcher *matcher, const struct span *span,
		       const struct span_layout **ret)
{
	struct bound_rule *rule = span->beginning->edge.rule;
	const struct span_shape *shape = span->shape;
	struct known_layout added = { shape, .end = shape->inheritance == INHERITS_BOTH ?
							    span->end->record.type :
							    NULL };
	struct error error;
	int err;

	array_for_each(known, &rule->layouts) {
		*ret = &known->layout;
		if (known->shape == shape && known->end == added.end)
			return 0;
	}
	if (!array_add(&rule->layouts, added))
		return -ENOMEM;
	*ret = &array_last(&rule->layouts)->layout;
	err = span_layout_init(&array_last(&rule->layouts)->layout,
			       &(struct layout_request){ matcher->instance->source->catalog,
							 matcher->name,
							 shape,
							 { rule->type, added.end },
							 matcher->clock.in_nanoseconds },
			       &error);
	if (err)
		error_log_add(matcher->instance->source->log, "%s", error.message);
	return err;
}

/* Two CPUs' clocks can disagree by enough to put an end first. */
static bool is_sound(const struct matcher *matcher, const struct span *span)
{
	uint64_t start = span->beginning->edge.time, blind_until = matcher->visibility.blind_until;

	return start <= span->end->time && span->duration <= span->end->time &&
	       (!blind_until || start > blind_until || matcher->kind.is_per_cpu);
}

void span_end(struct matcher *matcher, struct slot *slot, const struct span *span)
{
	const struct span_layout *layout;

	if (unlikely(!is_sound(matcher, span)))
		matcher->pairing.unpaired++;
	else if (matcher_wants_span(matcher, span->task, &span->beginning->edge))
		matcher->err = matcher->err				   ?:
				       find_layout(matcher, span, &layout) ?:
				       span_writer_add(&matcher->writer, span, layout,
						       &matcher->item->block->origin, matcher->out);
	if (slot->innermost->outer)
		slot->innermost->outer->children += span->duration;
	pairing_close(&matcher->pairing, slot);
	if (matcher->kind.has_many_keys && !slot->innermost && !slot->owed_ends)
		pairing_remove(&matcher->pairing, slot);
}

struct open_span *unwind_to(struct matcher *matcher, struct slot *slot, uint64_t tag)
{
	struct open_span *found = slot ? slot->innermost : NULL;

	while (found && found->edge.tag != tag)
		found = found->outer;
	while (found && slot->innermost != found)
		pairing_give_up(&matcher->pairing, slot);
	return found;
}

struct bytes matcher_show(struct matcher *matcher, const struct edge *edge, size_t index)
{
	matcher->text.len = 0;
	printer_print_field_name(matcher->printer, &edge->record, edge->rule->fields[index],
				 &matcher->text);
	return matcher_text(matcher);
}
