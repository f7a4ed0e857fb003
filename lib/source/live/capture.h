/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Captured streams: what each CPU's log holds, and then what its ring has yet to hand over. It
 * borrows one CPU at a time. Any thread may call it.
 */
#pragma once

#include "source/live/drain_thread.h"
#include "source/live/instance.h"

/* As source_ops.open_streams(), once @ret has its layout, and its clock with a reading. */
int live_capture(struct live_instance *instance, struct drain_thread *thread,
		 const struct stream_request *request, struct stream_set *ret, struct error *error);
