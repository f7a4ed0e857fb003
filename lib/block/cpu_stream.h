/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The blocks of one CPU's ring or perf buffer, numbered in order, as one reader sees them. It may
 * be captured in memory, loaded from a file on demand, or followed as the kernel writes it.
 *
 * A stream that ends may be shared: several threads may call get() and find() at once. An endless
 * one is used by one thread at a time.
 */
#pragma once

#include "block/batch.h"

#define STREAM_ENDLESS UINT64_MAX

struct cpu_stream;

struct cpu_stream_ops {
	/*
	 * Gives a reference to block *@number, or NULL if that has no entries. A stream that ends
	 * gives the same content every time. An endless one is read forward only: it returns
	 * -EAGAIN if the block is yet to come, and if the block is gone it gives a gap instead and
	 * raises *@number to the last that is gone.
	 */
	int (*get)(struct cpu_stream *stream, uint64_t *number, struct block **ret);
	/* A number in [first, end] before which every entry is earlier than @position. */
	uint64_t (*find)(struct cpu_stream *stream, struct position position);
	void (*destroy)(struct cpu_stream *stream);
};

/* What came before the oldest event still held. */
struct forgotten {
	bool is_any;
	enum loss_cause cause;
	struct position last;
};

struct cpu_stream {
	const struct cpu_stream_ops *ops;
	uint32_t cpu;
	enum stream_kind kind;
	uint64_t first;
	uint64_t end; /* or STREAM_ENDLESS */
	struct forgotten forgotten;

	/*
	 * Whether sequence numbers count what was lost. If so, @base is the position before block
	 * @first.
	 */
	bool is_numbered;
	struct position base;

	/* If not 0, events later than this arrived while the stream was being captured. */
	uint64_t cut_time;

	/* After -EAGAIN: the monotonic_now() at which it was last known to have no more. */
	uint64_t empty_at;
};

static inline uint32_t cpu_stream_id(const struct cpu_stream *stream)
{
	return stream_id(stream->cpu, stream->kind);
}
