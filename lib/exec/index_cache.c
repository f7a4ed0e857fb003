// SPDX-License-Identifier: LGPL-2.1-or-later
#include "exec/index_cache.h"

/* A shorter file is measured in a millisecond or two. */
#define MIN_PIECES 16

/* The list is searched from end to end, so it is kept short. */
#define MAX_COUNT 256

struct cached_index {
	TAILQ_ENTRY(cached_index) link;
	struct piece_index *index;
	size_t size;
	char key[];
};

void index_cache_init(struct index_cache *cache)
{
	*cache = (struct index_cache){ 0 };
	pthread_mutex_init(&cache->lock, NULL);
	TAILQ_INIT(&cache->list);
}

static void drop(struct index_cache *cache, struct cached_index *cached)
{
	TAILQ_REMOVE(&cache->list, cached, link);
	cache->size -= cached->size;
	cache->count--;
	piece_index_unref(cached->index);
	free(cached);
}

static void shrink(struct index_cache *cache, size_t size, size_t count)
{
	struct cached_index *cached = TAILQ_LAST(&cache->list, cached_index_list), *newer;

	for (; cached && (cache->size > size || cache->count > count); cached = newer) {
		newer = TAILQ_PREV(cached, cached_index_list, link);
		drop(cache, cached);
	}
}

void index_cache_deinit(struct index_cache *cache)
{
	shrink(cache, 0, 0);
}

struct piece_index *index_cache_find(struct index_cache *cache, const char *key)
{
	struct cached_index *cached;

	guard(&cache->lock);
	TAILQ_FOREACH(cached, &cache->list, link) {
		if (strcmp(cached->key, key) != 0)
			continue;
		TAILQ_REMOVE(&cache->list, cached, link);
		TAILQ_INSERT_HEAD(&cache->list, cached, link);
		return piece_index_ref(cached->index);
	}
	return NULL;
}

void index_cache_add(struct index_cache *cache, const char *key, struct piece_index *index)
{
	size_t key_size = strlen(key) + 1;
	size_t size =
		key_size + index->ends.capacity * sizeof(uint64_t) + index->bookmarks.capacity;
	struct cached_index *cached;

	if (index->ends.count < MIN_PIECES || size > INDEX_CACHE_MAX_SIZE)
		return;
	cached = malloc(sizeof(*cached) + key_size);
	if (!cached)
		return;
	cached->index = piece_index_ref(index);
	cached->size = size;
	memcpy(cached->key, key, key_size);

	guard(&cache->lock);
	shrink(cache, INDEX_CACHE_MAX_SIZE - size, MAX_COUNT - 1);
	TAILQ_INSERT_HEAD(&cache->list, cached, link);
	cache->size += size;
	cache->count++;
}

void index_cache_forget(struct index_cache *cache, const struct piece_index *index)
{
	struct cached_index *cached;

	guard(&cache->lock);
	TAILQ_FOREACH(cached, &cache->list, link)
		if (cached->index == index)
			break;
	if (cached)
		drop(cache, cached);
}
