/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The piece indexes of recent files, so that a saved one is measured once. Thread-safe. */
#pragma once

#include <sys/queue.h>

#include "exec/piece_index.h"

#define INDEX_CACHE_MAX_SIZE (16 * MIB)

struct index_cache {
	pthread_mutex_t lock;
	TAILQ_HEAD(cached_index_list, cached_index) list; /* the latest used comes first */
	size_t size;
	size_t count;
};

void index_cache_init(struct index_cache *cache);
void index_cache_deinit(struct index_cache *cache);

/* Gives a reference, or NULL. */
struct piece_index *index_cache_find(struct index_cache *cache, const char *key);

/* Keeps a reference to @index, which is complete, if that is worth it and there is memory. */
void index_cache_add(struct index_cache *cache, const char *key, struct piece_index *index);

/* For an index that has proved wrong. */
void index_cache_forget(struct index_cache *cache, const struct piece_index *index);
