/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Endless streams: a reader takes blocks from the log, and drains the ring when it runs out. The
 * drain thread does so in between. One thread uses a set at a time.
 */
#pragma once

#include "source/live/drain_thread.h"
#include "source/live/instance.h"

/* As source_ops.open_streams(), once @ret has its layout and clock. */
int live_follow(struct live_instance *instance, struct drain_thread *thread,
		const struct stream_request *request, struct stream_set *ret, struct error *error);
