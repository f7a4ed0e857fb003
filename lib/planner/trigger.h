/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* when=: watches for the first event that sets it off. One thread uses it at a time. */
#pragma once

#include "query/reader.h"

struct trigger;

/* For the when= of @request's query, which must outlive it. On a live ring it consumes, from now
 * on. */
int trigger_create(const struct reader_request *request, struct trigger **ret, struct error *error);
void trigger_destroy(struct trigger *trigger);

/* Returns 1 after a short step, or -EAGAIN, or 0 and the event's time. -ENODATA if none is to come.
 */
int trigger_step(struct trigger *trigger, uint64_t *ret, struct error *error);
struct waitable *trigger_waitable(struct trigger *trigger);
