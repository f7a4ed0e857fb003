/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Counts the memory of all files' pieces, and keeps some pieces to use again. Thread-safe. */
#pragma once

#include "exec/piece.h"

#define MAX_SPARE_PIECES 32

struct buffer_pool {
	atomic_size_t in_use;

	pthread_mutex_t lock;
	struct piece *spares[MAX_SPARE_PIECES];
	size_t spare_count;
	size_t spare_size;
};

enum pressure {
	PRESSURE_NONE,
	PRESSURE_SOME, /* make nothing that has not been asked for */
	PRESSURE_HIGH, /* keep nothing that can be made again */
};

void buffer_pool_init(struct buffer_pool *pool);
void buffer_pool_deinit(struct buffer_pool *pool);
enum pressure buffer_pool_pressure(struct buffer_pool *pool);

/* A spare one has large buffers already. NULL if out of memory. */
struct piece *buffer_pool_take(struct buffer_pool *pool, bool wants_large);
/* Counts @piece, which has been rendered, until it is returned. */
void buffer_pool_charge(struct buffer_pool *pool, struct piece *piece);
void buffer_pool_return(struct buffer_pool *pool, struct piece *piece);
