/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "source/source.h"

/* Appends the `key: value` lines that the source knows, for @cpus of @instance. */
int status_print(struct instance *instance, const struct cpu_set *cpus,
		 const atomic_bool *is_cancelled, struct buf *out, struct error *error);
