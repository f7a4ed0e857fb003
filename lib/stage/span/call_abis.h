/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Whose numbers a task's raw system calls have: the kernel's own, or those of a 32-bit program. The
 * store of tasks knows that from execs and from /proc. In a trace with nothing but the calls, the
 * only sign is the number that an exec returns with, and that tells of no child or thread.
 */
#pragma once

#include "source/kernel/architecture.h"

#define ABI_CACHE_SIZE 64

/* All zeroes has seen no 32-bit program. */
struct call_abis {
	bool has_compat; /* if not, every call is a native one */
	const struct architecture *compat;

	struct task_store *store;
	struct cached_abi {
		int32_t pid;
		enum task_abi abi;
		struct time_range holds;
	} cache[ABI_CACHE_SIZE];

	/*
	 * The tasks whose last exec returned as 32-bit, unknown to the store, and those of them
	 * with no loss since. Each may be NULL.
	 */
	struct pid_set *returned_compat;
	struct pid_set *still_compat;
	uint64_t losses;
};

void call_abis_deinit(struct call_abis *abis);

/* Comes before each batch, since a live store learns as it goes. @store may be NULL. */
void call_abis_refresh(struct call_abis *abis, struct source *source, struct task_store *store);

/* @losses is the count of the visibility at the time, here and below. */
int call_abis_note_exec(struct call_abis *abis, struct source *source, int32_t pid, uint64_t time,
			bool is_compat, uint64_t losses);
void call_abis_note_exit(struct call_abis *abis, int32_t pid);

/* Never 0: with no sign of another, it is ABI_NATIVE. */
enum task_abi call_abis_find(struct call_abis *abis, int32_t pid, uint64_t time, uint64_t losses);
