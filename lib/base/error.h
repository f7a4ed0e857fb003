/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A call that can fail returns a negative errno. If the user must be told more than that, it also
 * takes a struct error, last, and fills it with one line: the cause and, if there is one, the cure.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>

#include "base/util.h"

struct error {
	char message[512];
};

/* Control bytes in the message are escaped. @error may be NULL. */
void error_format(struct error *error, int reason, const char *format, ...) PRINTF_LIKE(3, 4);

/* Sets the message and evaluates to @code, a negative errno: `return fail(error, -EINVAL, ...)`. */
#define fail(error, code, ...)                       \
	({                                           \
		int code_ = (code);                  \
		error_format(error, 0, __VA_ARGS__); \
		code_;                               \
	})

/* As fail(), and ends the message with ": " and the text of @code. */
#define fail_errno(error, code, ...)                      \
	({                                                \
		int code_ = (code);                       \
		error_format(error, -code_, __VA_ARGS__); \
		code_;                                    \
	})

#define fail_no_memory(error) fail(error, -ENOMEM, "out of memory")

/* errno, negated. Never 0, even if a library forgot to set it. */
static inline int last_errno(void)
{
	int code = -errno;

	return code < 0 ? code : -EIO;
}

/* Whether the same call may work later. */
static inline bool is_shortage(int code)
{
	return code == -ENOMEM || code == -EMFILE || code == -ENFILE;
}
