// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/saved/loader_pool.h"

/* A builder grows with what it is given, so a loader that has held more than this is not kept. */
#define MAX_IDLE_BYTES MIB

void loader_pool_init(struct loader_pool *pool, struct catalog *catalog)
{
	*pool = (struct loader_pool){ .catalog = catalog };
	pthread_mutex_init(&pool->lock, NULL);
}

static void loader_destroy(struct loader *loader)
{
	builder_destroy(loader->builder);
	inflater_deinit(&loader->inflater);
	buf_deinit(&loader->inflated);
	free(loader);
}

static struct loader *loader_create(struct catalog *catalog)
{
	auto_free struct loader *loader = calloc(1, sizeof(*loader));

	if (loader)
		loader->builder = builder_create(catalog);
	return loader && loader->builder ? take_ptr(loader) : NULL;
}

void loader_pool_deinit(struct loader_pool *pool)
{
	for (struct loader *next; pool->idle; pool->idle = next) {
		next = pool->idle->next;
		loader_destroy(pool->idle);
	}
}

static struct loader *take_idle(struct loader_pool *pool)
{
	struct loader *loader;

	guard(&pool->lock);
	loader = pool->idle;
	if (loader)
		pool->idle = loader->next;
	return loader;
}

struct loader *loader_get(struct loader_pool *pool)
{
	return take_idle(pool) ?: loader_create(pool->catalog);
}

static void add_idle(struct loader_pool *pool, struct loader *loader)
{
	buf_clear(&loader->inflated);
	guard(&pool->lock);
	loader->next = pool->idle;
	pool->idle = loader;
}

void loader_put(struct loader_pool *pool, struct loader *loader)
{
	size_t size = loader->inflated.capacity + inflater_footprint(&loader->inflater) +
		      (loader->pages ? loader->pages->footprint : 0);

	pages_unref(take_ptr(loader->pages));
	if (size > MAX_IDLE_BYTES)
		loader_destroy(loader);
	else
		add_idle(pool, loader);
}

uint8_t *loader_reserve(struct loader *loader, size_t size)
{
	loader->pages = pages_create(size);
	return loader->pages ? loader->pages->bytes : NULL;
}

void loader_start(struct loader *loader, const struct block_origin *origin, size_t len)
{
	builder_start(loader->builder, origin);
	if (loader->pages) {
		pages_trim(loader->pages, len);
		builder_use_pages(loader->builder, loader->pages);
	}
}
