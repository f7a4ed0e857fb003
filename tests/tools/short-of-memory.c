// SPDX-License-Identifier: LGPL-2.1-or-later
/* Linked into a copy of the daemon: between SIGUSR1 and SIGUSR2, some of its allocations fail. */
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ONE_IN 61

static atomic_bool is_short;
static _Atomic uint64_t count;

static void toggle(int number)
{
	is_short = number == SIGUSR1;
}

__attribute__((constructor)) static void listen_for_signals(void)
{
	signal(SIGUSR1, toggle);
	signal(SIGUSR2, toggle);
}

static bool should_fail(void)
{
	uint64_t mixed = ++count * UINT64_C(0x9e3779b97f4a7c15);

	if (!is_short || (mixed ^ mixed >> 29) % ONE_IN)
		return false;
	errno = ENOMEM;
	return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker's names */
#define WRAP(name, parameters, arguments)                              \
	void *__real_##name parameters;                                \
	void *__wrap_##name parameters;                                \
	void *__wrap_##name parameters                                 \
	{                                                              \
		return should_fail() ? NULL : __real_##name arguments; \
	}

WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t many, size_t size), (many, size))
WRAP(realloc, (void *old, size_t size), (old, size))
WRAP(reallocarray, (void *old, size_t many, size_t size), (old, many, size))
WRAP(strdup, (const char *text), (text))
WRAP(strndup, (const char *text, size_t size), (text, size))
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */
