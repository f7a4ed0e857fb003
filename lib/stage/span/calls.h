/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Puts a system call together from its entry, its readings and its exit, and gives
 * its span the fields that come of that. A matcher has this only if its answer needs such fields.
 */
#pragma once

#include "stage/span/matcher.h"
#include "syscall/fields.h"

/* NULL if out of memory. */
struct calls *calls_create(struct call_needs needs);
/* Accepts NULL. */
void calls_destroy(struct calls *calls);

/* Takes a reading. The slot of its task must have been refreshed. */
void calls_add_reading(struct matcher *matcher, const struct edge *edge);
/* The call of task @pid is over, or a loss has come: no reading so far is of its next. */
void calls_drop_readings(struct calls *calls, int32_t pid);

/* Here and below, @name is the call's, and may be NULL. */

/* Fills in @ret with what @entry says. That may be an exit, for a call that has no entry. */
void calls_read_entry(struct matcher *matcher, const struct edge *entry, const char *name,
		      struct call *ret);

/* Gives @span its added fields, which last until the next call. With no @result, it has no end. */
void calls_describe(struct matcher *matcher, struct span *span, const char *name,
		    const int64_t *result);

/* As descriptors_print(), for the call that is being described. */
bool calls_print_descriptor(struct matcher *matcher, const struct call *call, int which,
			    struct buf *out);
