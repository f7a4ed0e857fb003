/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include "lib/support.h"

/* cmocka has a fail() of its own, and needs the headers above. */
#undef fail
#include <cmocka.h>

#define assert_contains(text, part)                               \
	do {                                                      \
		const char *text_ = (text);                       \
                                                                  \
		if (!text_ || !strstr(text_, part))               \
			fail_msg("'%s' lacks '%s'", text_, part); \
	} while (0)

static inline const struct event_type *add_type(struct kernel *kernel, const char *system,
						const char *name, const char *fields,
						const char *print_format)
{
	auto_buf struct buf format = { 0 };
	const struct event_type *type = NULL;

	buf_printf(&format, "name: %s\nID: 7\nformat:\n" COMMON_FIELDS "\n%s\nprint fmt: %s\n",
		   name, fields, print_format);
	require(!catalog_add(kernel->catalog, system, format.data, format.len, &type, NULL));
	return type;
}
