/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Small helpers that every layer uses. */
#pragma once

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define ARRAY_SIZE(a) (sizeof(a) / sizeof((a)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define SWAP(a, b)                            \
	do {                                  \
		__typeof__(a) swapped_ = (a); \
		(a) = (b);                    \
		(b) = swapped_;               \
	} while (0)
#define ROUND_UP(n, unit) (((n) + (unit)-1) / (unit) * (unit))
#define container_of(ptr, type, member) ((type *)(void *)((char *)(ptr)-offsetof(type, member)))
#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)
#define PRINTF_LIKE(fmt, first) __attribute__((format(printf, fmt, first)))

#define HASH_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15) /* 2^64 over the golden ratio */

#define CACHE_LINE 64
#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define USEC UINT64_C(1000) /* in nanoseconds */
#define MSEC (1000 * USEC)
#define SEC (1000 * MSEC)

static inline uint64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * SEC + (uint64_t)now.tv_nsec;
}

static inline uint64_t monotonic_now(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

/* Scope guards. take_ptr() and take_fd() hand a guarded resource on. */

static inline void free_guarded(void *pointer)
{
	free(*(void **)pointer);
}

static inline void close_guarded(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

static inline pthread_mutex_t *lock_guarded(pthread_mutex_t *mutex)
{
	pthread_mutex_lock(mutex);
	return mutex;
}

static inline void unlock_guarded(pthread_mutex_t **mutex)
{
	pthread_mutex_unlock(*mutex);
}

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

#define auto_free __attribute__((cleanup(free_guarded)))
#define auto_close __attribute__((cleanup(close_guarded)))
#define take_ptr(p)                         \
	({                                  \
		__typeof__(p) taken_ = (p); \
		(p) = NULL;                 \
		taken_;                     \
	})

/* Holds @mutex to the end of the scope. NOLINTBEGIN(bugprone-macro-parentheses): it declares. */
#define guard(mutex)                                                               \
	pthread_mutex_t *guard_ __attribute__((cleanup(unlock_guarded), unused)) = \
		lock_guarded(mutex)
/* NOLINTEND(bugprone-macro-parentheses) */
