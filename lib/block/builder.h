/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Makes blocks out of sub-buffers. A builder is reusable scratch space for one thread. */
#pragma once

#include "base/error_log.h"
#include "block/block.h"

struct builder;

struct builder *builder_create(struct abi abi, struct catalog *catalog, struct error_log *log);
void builder_destroy(struct builder *builder);

/* Drops anything unfinished and begins a block. */
void builder_start(struct builder *builder, const struct block_origin *origin);

/*
 * Copies and indexes @slice, and returns how many events it has. Damage costs the rest of the
 * slice, and leaves a gap and a line in the error log. If memory runs out, builder_finish() fails.
 */
uint32_t builder_add_slice(struct builder *builder, struct slice slice);

/* A whole sub-buffer, with the overrun that it flags. Its times are moved by @time_offset. */
void builder_add_subbuf(struct builder *builder, const struct subbuf_layout *layout,
			const uint8_t *bytes, int64_t time_offset);

/* @time holds unless an event follows in this block. */
void builder_add_gap(struct builder *builder, struct gap gap, uint64_t time);

/* Record bytes so far. A block holds at most 16 MiB and 65,535 tasks. */
size_t builder_size(const struct builder *builder);

/* The entries so far, whose times may be rewritten before the block is finished. */
struct entry *builder_entries(struct builder *builder, uint32_t *count);

/* What the source knows about the block's events. Any hook may be NULL. */
struct builder_hooks {
	/* Called once for each event id in the block, before its format is looked up. */
	void (*meet_id)(void *context, uint16_t id);
	/* Fills in the name of each task that it knows. The rest are sought in the records. */
	void (*name_tasks)(void *context, struct task *tasks, size_t count);
	/* Told of each task that only the records named. */
	void (*learn_task)(void *context, const struct task *task);
	/* The catalog generation to decode under, if not the latest. */
	uint32_t (*generation)(void *context);
};

/*
 * Gives a block with one reference, or NULL if nothing was added. The caller may set first_ordinal
 * and seen_at before it shares the block.
 */
int builder_finish(struct builder *builder, const struct builder_hooks *hooks, void *context,
		   struct block **ret);
