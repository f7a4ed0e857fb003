/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Lists and sets of tasks. All zeroes is empty. */
#pragma once

#include <stdatomic.h>

#include "base/array.h"

/* The kernel's PID_MAX_LIMIT. */
#define PID_LIMIT (4 * 1024 * 1024)

struct pid_list {
	ARRAY_OF(int32_t);
};

static inline bool pid_list_has(const struct pid_list *list, int32_t pid)
{
	array_for_each(listed, list)
		if (*listed == pid)
			return true;
	return false;
}

/* False if out of memory. */
static inline bool pid_list_add(struct pid_list *list, int32_t pid)
{
	return pid_list_has(list, pid) || array_add(list, pid);
}

/* Any thread may use it. */
struct pid_set {
	atomic_uint words[PID_LIMIT / 32];
};

static inline bool pid_set_has(const struct pid_set *set, int32_t pid)
{
	return pid >= 0 && pid < PID_LIMIT && set->words[pid / 32] >> pid % 32 & 1;
}

static inline void pid_set_put(struct pid_set *set, int32_t pid, bool is_member)
{
	if (pid < 0 || pid >= PID_LIMIT)
		return;
	if (is_member)
		set->words[pid / 32] |= 1U << pid % 32;
	else
		set->words[pid / 32] &= ~(1U << pid % 32);
}

/* Appends its members, by rising pid. False if out of memory. */
static inline bool pid_set_list(const struct pid_set *set, struct pid_list *list)
{
	for (int32_t word = 0; word < PID_LIMIT / 32; word++)
		for (unsigned int bits = set->words[word]; bits; bits &= bits - 1)
			if (!array_add(list, 32 * word + __builtin_ctz(bits)))
				return false;
	return true;
}
