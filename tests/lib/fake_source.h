/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A source whose entries a test lists one by one. It counts the blocks that are loaded. */
#pragma once

#include "block/builder.h"
#include "lib/support.h"

#define FAKE_MAX_CPUS 300

/* It is the event test:tick, with the field `value`, or else a gap of that many events. */
struct fake_entry {
	uint64_t time;
	uint32_t clock_epoch;
	uint32_t value;
	bool is_gap;
};

struct fake_cpu {
	ARRAY(struct block *) blocks;
	uint64_t empty_at; /* what a follower is told when it finds no more */
	atomic_uint asked; /* how many times it has found that */
};

struct fake_source {
	struct source source;
	struct instance root;
	struct builder *builder;
	uint64_t version;
	bool is_numbered; /* set it before any block is added */
	atomic_uint loads;
	atomic_uint failing_load; /* if not 0, loads fail once @loads has come to this */
	struct fake_cpu cpus[FAKE_MAX_CPUS];
	struct fake_cpu perf_buffers[FAKE_MAX_CPUS]; /* one that has any block is a stream too */
};

/* With @is_live, a reader that follows it has endless streams. source_destroy() frees it. */
struct fake_source *fake_source_create(uint32_t cpu_count, bool is_live);

/*
 * Adds one block to the stream @id, which for a ring is its CPU. It is in the clock epoch of the
 * first entry. The caller may still set its seen_at.
 */
struct block *fake_add_block(struct fake_source *fake, uint32_t id,
			     const struct fake_entry *entries, size_t count);

/* Deals events 1 to @count to the CPUs in turn. Each has its number as its time and value. */
void fake_add_ticks(struct fake_source *fake, uint32_t count);

uint32_t fake_value(struct item item);

/* The query of a path such as "cpu=1/last=3". */
const struct query *fake_query(struct fake_source *fake, const char *path);
struct reader *fake_open(struct fake_source *fake, const char *path, enum reader_mode mode,
			 unsigned int flags);
