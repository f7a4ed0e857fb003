// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/event_pattern.h"
#include "stage/span/kind.h"
#include "syscall/readings.h"

/* Returns false if @type has none of @names, and needs one. */
static bool find_field(const struct event_type *type, const char *names, const struct field **ret)
{
	for (;; names += strcspn(names, "|") + 1) {
		size_t len = strcspn(names, "|");

		for (size_t i = 0; i < type->field_count; i++) {
			if (type->fields[i].name_len == len &&
			    !memcmp(type->fields[i].name, names, len)) {
				*ret = &type->fields[i];
				return true;
			}
		}
		if (!len || !names[len])
			return !len;
	}
}

bool rule_bind(const struct kind *kind, const struct span_rule *rule, const struct event_type *type,
	       struct bound_rule *ret)
{
	if (!rule->events || !event_pattern_matches(rule->events, type->system, type->name))
		return false;
	/* A glob in span=A,B must not give its spans the fields of a reading, such as argv. */
	if (is_reading(type) && (rule->roles || only_carries_arguments(type)))
		return false;
	*ret = (struct bound_rule){ .rule = rule, .type = type };
	if (kind->shape->inheritance != INHERITS_NOTHING)
		ret->min_size = fixed_size_of(type);
	for (size_t i = 0; i < RULE_MAX_FIELDS && rule->fields[i]; i++) {
		if (!find_field(type, rule->fields[i], &ret->fields[i]))
			return false;
		if (ret->fields[i])
			ret->min_size =
				MAX(ret->min_size, ret->fields[i]->offset + ret->fields[i]->size);
	}
	return true;
}

void known_layouts_deinit(struct known_layouts *layouts)
{
	array_for_each(known, layouts)
		span_layout_deinit(&known->layout);
	array_deinit(layouts);
}

void bound_rules_destroy(struct bound_rule *rule)
{
	for (struct bound_rule *next; rule; rule = next) {
		next = rule->next;
		known_layouts_deinit(&rule->layouts);
		free(rule);
	}
}
