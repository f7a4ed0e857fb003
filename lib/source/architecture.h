/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The traced machine's architecture, and the names of its system calls and errors. Thread-safe. */
#pragma once

#include "source/source.h"

struct architecture;

/* It lasts as long as @source. If it is unknown, this gives NULL and says why in the error_log. */
const struct architecture *source_architecture(struct source *source);

/* These give NULL for a number that has no name, or if @architecture is NULL. They are quick. */
const char *syscall_name(const struct architecture *architecture, int64_t number);
const char *errno_name(const struct architecture *architecture, int64_t number); /* 2 is ENOENT */
