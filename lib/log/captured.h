/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A stream of blocks in memory, which count against the store's frozen_max while it is open. */
#pragma once

#include "log/log.h"
#include "task/store.h"

struct captured_stream;

struct captured_stream *captured_stream_create(struct store *store, uint32_t stream_id);
struct cpu_stream *captured_stream_base(struct captured_stream *captured);

/* Takes the reference to @block, even on failure. */
int captured_stream_add(struct captured_stream *captured, struct block *block, struct error *error);

/* Notes that @block, which comes before any that it holds, is left out. */
void captured_stream_skip(struct captured_stream *captured, const struct block *block);

void captured_stream_clear(struct captured_stream *captured);

/* Fails as captured_stream_add() would, for blocks of @size in all. */
int captured_stream_check_room(const struct captured_stream *captured, uint64_t size,
			       struct error *error);

/* Drops the oldest blocks, for as long as the rest have @count events. */
void captured_stream_keep_last(struct captured_stream *captured, uint64_t count);

/* From now on, the blocks that @stream gives are stamped by @tasks, which is a snapshot. */
void captured_stream_use_tasks(struct cpu_stream *stream, struct task_store *tasks);
