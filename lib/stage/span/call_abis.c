// SPDX-License-Identifier: LGPL-2.1-or-later
#include "stage/span/call_abis.h"

void call_abis_deinit(struct call_abis *abis)
{
	free(abis->returned_compat);
	free(abis->still_compat);
}

static void expect_compat(struct call_abis *abis, struct source *source)
{
	if (!abis->has_compat)
		abis->compat = source_compat_architecture(source);
	abis->has_compat = true;
}

void call_abis_refresh(struct call_abis *abis, struct source *source, struct task_store *store)
{
	if (!(task_store_flags(store) & STORE_HAS_COMPAT))
		return;
	expect_compat(abis, source);
	abis->store = store;
	memset(abis->cache, 0, sizeof(abis->cache));
}

/* A loss may hide any task's exec. */
static void note_losses(struct call_abis *abis, uint64_t losses)
{
	if (abis->losses != losses)
		free(take_ptr(abis->still_compat));
	abis->losses = losses;
}

void call_abis_note_exit(struct call_abis *abis, int32_t pid)
{
	if (abis->returned_compat)
		pid_set_put(abis->returned_compat, pid, false);
}

int call_abis_note_exec(struct call_abis *abis, struct source *source, int32_t pid, uint64_t time,
			bool is_compat, uint64_t losses)
{
	enum task_abi known = is_compat ? task_store_abi(abis->store, pid, time, NULL) : 0;

	if (!is_compat || known == ABI_COMPAT || known == ABI_I386) {
		call_abis_note_exit(abis, pid);
		return 0;
	}
	note_losses(abis, losses);
	if (!abis->returned_compat)
		abis->returned_compat = calloc(1, sizeof(*abis->returned_compat));
	if (!abis->still_compat)
		abis->still_compat = calloc(1, sizeof(*abis->still_compat));
	if (!abis->returned_compat || !abis->still_compat)
		return -ENOMEM;
	expect_compat(abis, source);
	pid_set_put(abis->returned_compat, pid, true);
	pid_set_put(abis->still_compat, pid, true);
	return 0;
}

enum task_abi call_abis_find(struct call_abis *abis, int32_t pid, uint64_t time, uint64_t losses)
{
	struct cached_abi *cached = &abis->cache[(uint32_t)pid % ABI_CACHE_SIZE];

	if (abis->returned_compat && pid_set_has(abis->returned_compat, pid)) {
		note_losses(abis, losses);
		if (abis->still_compat && pid_set_has(abis->still_compat, pid))
			return ABI_I386;
		return ABI_IN_DOUBT;
	}
	if (cached->pid != pid || !time_range_has(cached->holds, time)) {
		*cached = (struct cached_abi){ pid, .holds = ALL_TIMES };
		cached->abi = task_store_abi(abis->store, pid, time, &cached->holds);
	}
	return cached->abi ?: ABI_NATIVE;
}
