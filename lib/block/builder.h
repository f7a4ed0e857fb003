/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Makes blocks out of sub-buffers. A builder is reusable scratch space for one thread. */
#pragma once

#include "base/error_log.h"
#include "block/block.h"

struct builder;

struct builder *builder_create(struct catalog *catalog);
void builder_destroy(struct builder *builder);

/* Drops anything unfinished and begins a block. */
void builder_start(struct builder *builder, const struct block_origin *origin);

/*
 * The slices of this block, which has none yet, will all lie in @pages, in order. They are indexed
 * where they are, and the block takes a reference to the pages if it nearly fills them.
 */
void builder_use_pages(struct builder *builder, struct pages *pages);

/* If memory runs out in any of these, builder_finish() fails. */

/*
 * Checks and indexes @slice, and returns how many events it has. Damage costs the rest of the
 * slice, leaves a gap and a line in the error log, and gives SLICE_DAMAGED.
 */
int builder_add_slice(struct builder *builder, struct slice slice);

/* The same, but all or nothing: after SLICE_DAMAGED it has added no entry, and logged nothing. */
int builder_try_slice(struct builder *builder, struct slice slice);

/* A whole sub-buffer, with the overrun that it flags. */
void builder_add_subbuf(struct builder *builder, const struct subbuf_layout *layout,
			const uint8_t *bytes);

void builder_add_gap(struct builder *builder, struct gap gap, uint64_t time);

/* A gap of unknown size where something could not be read, and its line in the error log. */
void builder_add_damage(struct builder *builder, const char *what, uint64_t time);

/* @task has this name and tgid in the events that follow. Any other has only its pid. */
void builder_name_task(struct builder *builder, const struct task *task);

/* Record bytes so far. A block holds at most 16 MiB and 65,535 tasks. */
size_t builder_size(const struct builder *builder);

/* The entries so far, whose times may be rewritten before the block is finished. */
struct block_entry *builder_entries(struct builder *builder, uint32_t *count);

/* What the source knows about the block's events. The hook may be NULL. */
struct builder_hooks {
	/* Called for each event id in the block, so that its format can be loaded. */
	void (*meet_id)(void *context, uint16_t id);
};

/*
 * Gives a block with one reference, or NULL if nothing was added. The caller may set generation,
 * seen_at, its numbering and its tasks' tgids before it shares the block.
 */
int builder_finish(struct builder *builder, const struct builder_hooks *hooks, void *context,
		   struct block **ret);

static inline struct task *unshared_tasks(struct block *block)
{
	return (struct task *)block->tasks;
}
