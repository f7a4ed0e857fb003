/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_CPUS 8192

struct cpu_set {
	uint64_t words[MAX_CPUS / 64];
};

/* From a list such as "0-3,8", or "2-N" for all from 2 on. */
bool cpu_set_parse(const char *text, struct cpu_set *ret);

static inline bool cpu_set_has(const struct cpu_set *set, uint64_t cpu)
{
	return cpu < MAX_CPUS && set->words[cpu / 64] >> cpu % 64 & 1;
}

static inline void cpu_set_add(struct cpu_set *set, uint32_t cpu)
{
	set->words[cpu / 64] |= UINT64_C(1) << cpu % 64;
}

static inline void cpu_set_intersect(struct cpu_set *set, const struct cpu_set *other)
{
	for (size_t i = 0; i < MAX_CPUS / 64; i++)
		set->words[i] &= other->words[i];
}

static inline size_t cpu_set_count(const struct cpu_set *set)
{
	size_t count = 0;

	for (size_t i = 0; i < MAX_CPUS / 64; i++)
		count += __builtin_popcountll(set->words[i]);
	return count;
}

/* The first CPU from @cpu on, or MAX_CPUS. */
static inline uint32_t cpu_set_next(const struct cpu_set *set, uint32_t cpu)
{
	while (cpu < MAX_CPUS && !cpu_set_has(set, cpu))
		cpu += set->words[cpu / 64] ? 1 : 64;
	return cpu < MAX_CPUS ? cpu : MAX_CPUS;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define for_each_cpu(cpu, set) \
	for (uint32_t cpu = cpu_set_next(set, 0); cpu < MAX_CPUS; cpu = cpu_set_next(set, cpu + 1))
/* NOLINTEND(bugprone-macro-parentheses) */
