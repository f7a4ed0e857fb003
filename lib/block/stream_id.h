/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A CPU has at most one stream of each kind. Each stream has its own order, sequence numbers and
 * losses, so whatever is kept about those goes by the stream's id, and not by its CPU.
 */
#pragma once

#include <stdint.h>

enum stream_kind {
	STREAM_RING, /* tracefs's, or a saved trace's events of that CPU */
	STREAM_PERF, /* a perf buffer beside the ring: its losses hide none of the ring's events */
	STREAM_KIND_COUNT,
};

#define STREAM_KIND_SHIFT 16

/* A ring's id is its CPU's number, which is what the positions of earlier releases have. */
static inline uint32_t stream_id(uint32_t cpu, enum stream_kind kind)
{
	return (uint32_t)kind << STREAM_KIND_SHIFT | cpu;
}

static inline uint32_t stream_id_cpu(uint32_t id)
{
	return id & ((1U << STREAM_KIND_SHIFT) - 1);
}

static inline enum stream_kind stream_id_kind(uint32_t id)
{
	return id >> STREAM_KIND_SHIFT;
}

/* The order that breaks a tie of times: by CPU, and then by kind. Negative if @a comes first. */
static inline int stream_id_compare(uint32_t a, uint32_t b)
{
	if (stream_id_cpu(a) != stream_id_cpu(b))
		return stream_id_cpu(a) < stream_id_cpu(b) ? -1 : 1;
	return (a > b) - (a < b);
}
