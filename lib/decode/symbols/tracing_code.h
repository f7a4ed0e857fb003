/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The kernel's functions that record an event. Its stack begins with some, and they say nothing. */
#pragma once

#include <stdbool.h>

bool is_tracing_code(const char *function);
