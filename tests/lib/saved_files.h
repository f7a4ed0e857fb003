/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* For tests of saved sources: a scratch directory, and counts of what is read and held open. */
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "lib/support.h"
#include "source/open.h"

/* Calls of file_read_at(), and their bytes. The test is linked with --wrap. */
static atomic_size_t read_count, read_bytes;
/* Optional: called before each. */
static void (*_Atomic before_read)(void);

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
ssize_t __real_file_read_at(int fd, void *to, size_t len, uint64_t offset);
ssize_t __wrap_file_read_at(int fd, void *to, size_t len, uint64_t offset);

ssize_t __wrap_file_read_at(int fd, void *to, size_t len, uint64_t offset)
{
	void (*hook)(void) = before_read;
	ssize_t got;

	if (hook)
		hook();
	got = __real_file_read_at(fd, to, len, offset);
	read_count++;
	read_bytes += MAX(got, 0);
	return got;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static atomic_bool is_cancelled;
static size_t last_read;

static inline void cancel_at_last_read(void)
{
	if (read_count + 1 >= last_read)
		is_cancelled = true;
}

/* Starts the counts again, and sets is_cancelled during read number @count, unless that is 0. */
static inline void start_counting(size_t count)
{
	read_count = read_bytes = 0;
	is_cancelled = false;
	last_read = count;
	before_read = count ? cancel_at_last_read : NULL;
}

static atomic_bool is_read_held;

static inline void hold_read(void)
{
	before_read = NULL;
	is_read_held = true;
	while (is_read_held)
		usleep(100);
}

/* Starts a thread, and returns once it is stuck in its first read. */
static inline pthread_t start_held(void *(*run)(void *), void *context)
{
	pthread_t thread;

	before_read = hold_read;
	require(!pthread_create(&thread, NULL, run, context));
	while (!is_read_held)
		usleep(100);
	return thread;
}

static inline void finish_held(pthread_t thread)
{
	is_read_held = false;
	require(!pthread_join(thread, NULL));
}

static char scratch[PATH_MAX];

/* A setup for cmocka: the test runs in an empty directory. */
static inline int enter_scratch(void **state)
{
	start_counting(0);
	snprintf(scratch, sizeof(scratch), "%s/tfv-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	return !mkdtemp(scratch) || chdir(scratch);
}

static inline int remove_entry(const char *path, const struct stat *info, int type, struct FTW *at)
{
	return remove(path);
}

static inline int leave_scratch(void **state)
{
	return chdir("/") || nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

#define scratch_test(name) cmocka_unit_test_setup_teardown(name, enter_scratch, leave_scratch)

#define AT_END (-1)

/* Each write gets a later mtime, as it would if the test were slower. */
static inline void write_at(const char *path, off_t offset, const void *bytes, size_t len)
{
	static time_t now;
	auto_close int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	struct timespec times[2] = { { ++now, 0 } };

	times[1] = times[0];
	require(lseek(fd, MAX(offset, 0), offset == AT_END ? SEEK_END : SEEK_SET) >= 0);
	require(!file_write_fd(fd, bytes, len) && !futimens(fd, times));
}

static inline void append_text(const char *path, const char *text)
{
	write_at(path, AT_END, text, strlen(text));
}

static inline size_t count_descriptors(void)
{
	DIR *dir = opendir("/proc/self/fd");
	size_t count = 0;

	require(dir);
	while (readdir(dir))
		count++;
	closedir(dir);
	return count;
}

static inline struct source *open_source(const char *path)
{
	struct source *source;

	require(!source_open(path, NULL, NULL, &source, NULL));
	return source;
}

static inline struct stream_set open_set(struct source *source)
{
	struct stream_request request = { .cpus = source->root->cpus };
	struct stream_set set;

	require(!instance_open_streams(source->root, &request, &set, NULL));
	return set;
}

static inline uint64_t version_of(struct source *source)
{
	struct stream_set set = open_set(source);
	uint64_t version = set.version;

	stream_set_deinit(&set);
	require(version);
	return version;
}

/* Gives the losses of @cpus, or of all if that is NULL. It heeds is_cancelled. */
static inline int measure(struct source *source, const struct cpu_set *cpus,
			  struct loss_totals *ret)
{
	struct instance_status status = { .is_cancelled = &is_cancelled };
	int err = source->ops->status(source->root, cpus ?: &source->root->cpus, &status, NULL);

	*ret = status.losses;
	return err;
}

static inline void digest_add(uint64_t *digest, uint64_t value)
{
	*digest ^= value;
	*digest = next_random(digest);
}

static inline void digest_position(uint64_t *digest, struct position position)
{
	digest_add(digest, position.clock_epoch);
	digest_add(digest, position.time);
	digest_add(digest, position.stream_id);
	digest_add(digest, position.seq);
}

/* A hash of all that a reader can learn from @set. The gaps are added to @losses. */
static inline uint64_t digest_set(const struct stream_set *set, struct loss_totals *losses)
{
	uint64_t digest = set->clock_epoch << 8 | (uint8_t)*set->clock.name;

	for (size_t i = 0; i < set->count; i++) {
		struct cpu_stream *stream = set->streams[i];

		digest_position(&digest, stream->base);
		digest_position(&digest, stream->forgotten.last);
		losses->latest = MAX(losses->latest, stream->forgotten.last.time);
		for (uint64_t number = 0; number < stream->end; number++) {
			struct block *block;

			require(!stream->ops->get(stream, &number, &block));
			if (!block)
				continue;
			digest_add(&digest, block->entry_count);
			digest_position(&digest, block_last_position(block));
			digest_add(&digest, stream->ops->find(stream, block_last_position(block)));
			loss_totals_add_block(losses, block);
			block_unref(block);
		}
	}
	return digest;
}
