// SPDX-License-Identifier: LGPL-2.1-or-later
#include "source/loader_pool.h"

/* A builder grows with what it is given, so this bounds all of an idle loader. */
#define MAX_IDLE_BYTES (512 * KIB)

void loader_pool_init(struct loader_pool *pool, struct catalog *catalog)
{
	*pool = (struct loader_pool){ .catalog = catalog };
	pthread_mutex_init(&pool->lock, NULL);
}

static void loader_destroy(struct loader *loader)
{
	builder_destroy(loader->builder);
	buf_deinit(&loader->bytes);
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
	buf_clear(&loader->bytes);
	guard(&pool->lock);
	loader->next = pool->idle;
	pool->idle = loader;
}

void loader_put(struct loader_pool *pool, struct loader *loader)
{
	if (loader->bytes.capacity > MAX_IDLE_BYTES)
		loader_destroy(loader);
	else
		add_idle(pool, loader);
}
