/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* CPUs that are saved as the kernel's sub-buffers, as in captures and trace.dat files. */
#pragma once

#include "source/saved/status.h"

/* How an instance's sub-buffers become blocks. It lasts as long as its source. */
struct saved_pages {
	struct saved_source *source;
	struct trace_clock clock;
	struct subbuf_layout layout;
	size_t cpu_count;
	enum stream_kind kind;
	bool has_notes;

	/* Optional: corrects a time as the file says to. */
	uint64_t (*adjust)(const void *context, uint32_t cpu, uint64_t time);
	const void *adjust_context;
};

/* One CPU's chunks, for as long as its file does not change. */
struct page_map {
	struct chunk_map base;
	const struct saved_pages *pages;
	uint64_t chunk_count;
	struct loss_scan scan;
};

static inline struct page_map *page_map_of(const struct saved_stream *stream)
{
	return container_of(stream->map, struct page_map, base);
}

/* It starts with one reference and no chunks. */
void page_map_init(struct page_map *map, const struct chunk_ops *ops,
		   const struct saved_pages *pages);

/* Builds chunk @number from @bytes. @damage, if any, says why more after them is lost. */
int page_map_build(const struct saved_stream *stream, uint64_t number, struct loader *loader,
		   struct bytes bytes, const char *damage, struct block **ret);

/* Its chunk_ops.add_losses. */
int page_map_add_losses(const struct saved_stream *stream, struct instance_status *ret);

/* Keeps a CPU's map from one open to the next. Any thread may use it. */
struct saved_cpu {
	uint32_t number;
	pthread_mutex_t lock; /* held while the map is made, so that it is made once */
	struct page_map *map;
	uint64_t stamp;
};

void saved_cpu_init(struct saved_cpu *cpu, uint32_t number);
void saved_cpu_deinit(struct saved_cpu *cpu);

struct map_request {
	uint64_t stamp; /* of the file as it is now */
	/* Called if the CPU has no map with that stamp. */
	int (*create)(struct saved_cpu *cpu, const struct map_request *request,
		      struct page_map **ret);
	void *context;
	const atomic_bool *is_cancelled;
};

/* Appends a stream of @cpu to @set. With no @set, it only brings the map up to date. */
int saved_cpu_open(struct saved_cpu *cpu, const struct map_request *request,
		   struct stream_set *set);
