/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * For one file of a program that is linked with wrap_allocators, from tests/meson.build. That file
 * defines should_fail(), which is asked before each allocation.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>

static bool should_fail(void);

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker's names */
#define WRAP(name, parameters, arguments)               \
	void *__real_##name parameters;                 \
	void *__wrap_##name parameters;                 \
	void *__wrap_##name parameters                  \
	{                                               \
		if (!should_fail())                     \
			return __real_##name arguments; \
		errno = ENOMEM;                         \
		return NULL;                            \
	}

WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t many, size_t size), (many, size))
WRAP(realloc, (void *old, size_t size), (old, size))
WRAP(reallocarray, (void *old, size_t many, size_t size), (old, many, size))
WRAP(strdup, (const char *text), (text))
WRAP(strndup, (const char *text, size_t size), (text, size))
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */
