/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which fields the span of a system call has besides its own and its entry's. */
#pragma once

#include "stage/span/layout.h"
#include "syscall/fields.h"

/*
 * Fills an empty @ret with the fields that meet @needs, for a call that begins with an event of
 * @entry. That is NULL if the entry is not in the trace.
 */
void call_list_fields(const struct signature *signature, const struct event_type *entry,
		      struct call_needs needs, struct added_fields *ret);

/* The same for any call that begins with an event of @entry. If that is NULL, it lists them all. */
void call_list_possible_fields(const struct event_type *entry, struct call_needs needs,
			       struct added_fields *ret);

/* A mask of the call's arguments that are descriptors. */
unsigned int descriptor_arguments(const struct signature *signature);

/* Appends the fields that say what these @arguments, some of those, refer to. */
void call_list_targets(const struct signature *signature, const struct event_type *entry,
		       unsigned int arguments, struct added_fields *fields);
