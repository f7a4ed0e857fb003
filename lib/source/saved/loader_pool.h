/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The scratch space for loading blocks from a file. A source has as many loaders as were ever in
 * use at once, however many streams are open. Any thread may call anything here.
 */
#pragma once

#include "block/builder.h"
#include "source/saved/inflater.h"

/* It belongs to one thread between loader_get() and loader_put(). */
struct loader {
	struct builder *builder;
	struct pages *pages; /* of this load, if it has asked for any */
	struct inflater inflater;
	struct buf inflated; /* it starts empty */
	struct loader *next;
};

struct loader_pool {
	struct catalog *catalog;
	pthread_mutex_t lock;
	struct loader *idle;
};

void loader_pool_init(struct loader_pool *pool, struct catalog *catalog);
/* Copes with a pool that is all zeroes. */
void loader_pool_deinit(struct loader_pool *pool);

/* NULL if out of memory. */
struct loader *loader_get(struct loader_pool *pool);
void loader_put(struct loader_pool *pool, struct loader *loader);

/* Room to read @size bytes into, which the block can keep. NULL if out of memory. Once a load. */
uint8_t *loader_reserve(struct loader *loader, size_t size);

/* Starts the builder. If there was a loader_reserve(), @len bytes have been read there. */
void loader_start(struct loader *loader, const struct block_origin *origin, size_t len);
