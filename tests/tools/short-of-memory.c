// SPDX-License-Identifier: LGPL-2.1-or-later
/* Linked into a copy of the daemon: between SIGUSR1 and SIGUSR2, some of its allocations fail. */
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>

#include "../lib/failing_allocators.h"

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

	return is_short && (mixed ^ mixed >> 29) % ONE_IN == 0;
}
