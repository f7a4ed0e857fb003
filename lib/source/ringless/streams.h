/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The streams of a trace that has only samples. Each CPU has an empty one where its ring would be,
 * so that readers and exports see the same as with tracefs.
 */
#pragma once

#include "source/live/drain_thread.h"
#include "source/ringless/instance.h"

/* As source_ops.open_streams(), but for the layout. @thread wakes the readers that wait. */
int ringless_open_streams(struct ringless_instance *instance, struct drain_thread *thread,
			  const struct stream_request *request, struct stream_set *ret,
			  struct error *error);
