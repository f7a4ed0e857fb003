/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which event types there are, without a look at any event. Any thread may call anything here. */
#pragma once

#include "source/source.h"
#include "syscall/pointee.h"

/* These two append those that @list does not have yet. */

/*
 * Those that are enabled in @instance, or that any reader has met in its ring. For a saved trace,
 * all that it describes, and for a template, all that the kernel has.
 */
int instance_list_types(struct instance *instance, struct type_list *list, struct error *error);

/* All that match @pattern, as event= has it, and could be in @instance, if they are not yet. */
int instance_find_types(struct instance *instance, const char *pattern, struct type_list *list,
			struct error *error);

/* Those two leave out the types of readings, which no file shows. This appends only those. */
int instance_list_readings(struct instance *instance, struct type_list *list, struct error *error);

/* The pointees that those readings can give. */
int instance_find_pointees(struct instance *instance, pointee_set *ret, struct error *error);

/* The names of what instance_list_types() gives, sorted and each once. It reads no format. */
int instance_each_event(struct instance *instance, event_visitor *visit, void *context);

/* Some of one catalog's types. All zeroes is an empty set. */
struct type_set {
	atomic_uint words[CATALOG_MAX_TYPES / 32];
};

static inline bool type_set_has(const struct type_set *set, const struct event_type *type)
{
	return set->words[type->index / 32] >> type->index % 32 & 1;
}

static inline void type_set_add(struct type_set *set, const struct event_type *type)
{
	if (!type_set_has(set, type))
		set->words[type->index / 32] |= 1U << type->index % 32;
}
