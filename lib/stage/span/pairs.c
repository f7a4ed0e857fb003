// SPDX-License-Identifier: LGPL-2.1-or-later
/* span=A,B and span=A.FIELD,B.FIELD. */
#include "base/nearest.h"
#include "query/query.h"
#include "source/event_pattern.h"
#include "stage/span/matcher.h"

/* @number is where a key that is one is kept. */
static struct bytes key_of(const struct edge *edge, uint64_t *number)
{
	const struct field *field = edge->rule->fields[0];
	struct bytes key = { (const uint8_t *)"", 0 };

	if (field && !field_is_number(field)) {
		(field->kind == FIELD_STRING ? record_string : record_bytes)(&edge->record, field,
									     &key);
		return key;
	}
	*number = field ? edge_number(edge, 0) : (uint64_t)task_key(edge);
	return KEY(*number);
}

static void begin(struct matcher *matcher, struct edge *edge)
{
	uint64_t number;
	struct slot *slot = slot_get(matcher, key_of(edge, &number));

	if (slot) {
		pairing_give_up_all(&matcher->pairing, slot);
		if (matcher_wants_span(matcher, &edge->task, edge))
			span_begin(matcher, slot, edge);
	}
}

static void end(struct matcher *matcher, struct edge *edge)
{
	uint64_t number;
	struct slot *slot = slot_find(matcher, key_of(edge, &number));

	if (slot && slot->innermost)
		span_end(matcher, slot, span_to(matcher, slot, edge));
}

/* An event that is both ends one span before it begins the next. */
struct kind pair_kind(const struct span_choice *choice)
{
	static const struct span_shape shape = { { 0 }, "@ -> @", "@@", INHERITS_BOTH };
	static const struct span_shape open_shape = { { 0 }, "@ -> ?", "@", INHERITS_BEGINNING };
	const char *const *events = choice->events, *const *fields = choice->fields;

	return (struct kind){ &shape,
			      { events[0], events[1] },
			      .has_many_keys = true,
			      .dies_with_task = !*fields[0],
			      .reach = *fields[0] ? REACHES_ANY_TASK : REACHES_OWN_TASK,
			      .open_shape = &open_shape,
			      .rules = { { events[1], ENDS, end, .fields = { fields[1] } },
					 { events[0], BEGINS, begin, .fields = { fields[0] } } } };
}

static int find_key(const struct span_rule *rule, const struct type_list *types,
		    const struct field **ret, struct error *error)
{
	struct nearest nearest = { .wanted = rule->fields[0] };

	array_for_each(type, types) {
		if (!event_pattern_matches(rule->events, (*type)->system, (*type)->name))
			continue;
		*ret = event_type_field(*type, nearest.wanted);
		if (*ret)
			return 0;
		for (size_t i = 0; i < (*type)->field_count; i++)
			nearest_offer(&nearest, (*type)->fields[i].name);
	}
	return fail(error, -EINVAL, "%.100s has no field %.100s: did you mean %s?", rule->events,
		    nearest.wanted, nearest.count ? nearest_text(&nearest) : "another");
}

int pair_check(const struct kind *kind, const struct type_list *types, struct error *error)
{
	const struct field *first, *second;
	int err;

	if (!*kind->rules->fields[0])
		return 0;
	err = find_key(&kind->rules[1], types, &first, error);
	if (!err)
		err = find_key(&kind->rules[0], types, &second, error);
	if (err || field_is_number(first) == field_is_number(second))
		return err;
	return fail(error, -EINVAL, "only one of %s and %s is a number, so they never match",
		    first->name, second->name);
}
