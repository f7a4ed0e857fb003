/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * What the status file says of a live instance. It consumes nothing, and maps nothing. Any thread
 * may call it.
 */
#pragma once

#include "source/live/instance.h"

/* This is source_ops.status(). */
int live_status(struct instance *base, const struct cpu_set *cpus, struct instance_status *ret,
		struct error *error);
