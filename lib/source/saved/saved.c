// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/saved/saved.h"

#include <fcntl.h>

#define CANCEL_CHECK_INTERVAL (10 * MSEC)

int saved_source_init(struct saved_source *saved, const struct source_ops *ops, struct abi abi,
		      struct error_log *log, struct error *error)
{
	int err = source_init(&saved->source, ops, abi, log, error);

	pthread_mutex_init(&saved->pass_lock, NULL);
	loader_pool_init(&saved->loaders, saved->source.catalog);
	saved->listed = task_store_create(TASK_STORE_SAVED_LIMIT, 0);
	if (!err && !saved->listed)
		return fail_no_memory(error);
	return err;
}

void saved_source_deinit(struct saved_source *saved)
{
	task_store_unref(saved->pass.store);
	task_store_unref(saved->history);
	task_store_unref(saved->listed);
	loader_pool_deinit(&saved->loaders);
	source_deinit(&saved->source);
}

uint64_t stamp_add(uint64_t stamp, uint64_t value)
{
	stamp = (stamp + value + 1) * HASH_MULTIPLIER;
	return stamp ^ stamp >> 32;
}

uint64_t stamp_add_file(uint64_t stamp, const struct stat *info)
{
	stamp = stamp_add(stamp, info->st_ino);
	stamp = stamp_add(stamp, info->st_size);
	return stamp_add(stamp, info->st_mtim.tv_sec * SEC + info->st_mtim.tv_nsec);
}

uint64_t stamp_add_path(uint64_t stamp, int dir, const char *path)
{
	struct stat info;

	return fstatat(dir, path, &info, AT_SYMLINK_NOFOLLOW) ? stamp :
								stamp_add_file(stamp, &info);
}

uint64_t saved_source_version(struct saved_source *saved, uint64_t stamp)
{
	return stamp_add(stamp, source_symtab_serial(&saved->source)) ?: 1;
}

int lock_cancellable(pthread_mutex_t *lock, const atomic_bool *is_cancelled)
{
	if (!is_cancelled)
		return -pthread_mutex_lock(lock);
	while (!*is_cancelled) {
		uint64_t until = read_clock(CLOCK_REALTIME) + CANCEL_CHECK_INTERVAL;
		struct timespec deadline = { (time_t)(until / SEC), (long)(until % SEC) };

		if (!pthread_mutex_timedlock(lock, &deadline))
			return 0;
	}
	return -ECANCELED;
}
