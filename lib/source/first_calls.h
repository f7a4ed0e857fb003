/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The events that would have told of a trace's first states, had it begun sooner. */
#pragma once

#include "source/source.h"

/* The field of a system call's event that has its number, or NULL. */
const struct field *syscall_number_field(const struct event_type *type);

/* Whether the call @name, which may be NULL, never returns. */
static inline bool syscall_is_exit(const char *name)
{
	return name && *name == 'e' && (!strcmp(name, "exit") || !strcmp(name, "exit_group"));
}

/* False if the task may be a 32-bit one at @time, whose calls have only raw events. */
bool task_calls_natively(struct source *source, struct task_store *store, int32_t pid,
			 uint64_t time);

/* The one of @types that best describes an entry to @call from its six registers, or NULL. */
const struct event_type *first_call_type(struct source *source, const struct type_list *types,
					 int64_t call, bool is_native);

/* Fills in @record, of @size zeroed bytes, as the entry of type @type to the call of @state. */
void first_call_write(const struct first_state *state, const struct event_type *type,
		      uint8_t *record, size_t size);

/*
 * Appends the types that a saved trace needs for its first states to be read as they are here. It
 * may have no event of them.
 */
int first_states_list_types(struct instance *instance, struct task_store *store,
			    const struct coverage *coverage, struct type_list *list,
			    struct error *error);
