// SPDX-License-Identifier: LGPL-2.1-or-later
#include "exec/buffer_pool.h"

#define BUDGET (12 * MIB)
#define SPARE_BUDGET (8 * MIB)
#define LARGE_SIZE (32 * KIB)
#define MAX_SPARE_SIZE (2 * MIB)

void buffer_pool_init(struct buffer_pool *pool)
{
	*pool = (struct buffer_pool){ 0 };
	pthread_mutex_init(&pool->lock, NULL);
}

static void piece_destroy(struct piece *piece)
{
	buf_deinit(&piece->text);
	array_deinit(&piece->positions);
	range_deinit(&piece->range);
	batch_deinit(&piece->batch);
	free(piece);
}

void buffer_pool_deinit(struct buffer_pool *pool)
{
	while (pool->spare_count)
		piece_destroy(pool->spares[--pool->spare_count]);
}

enum pressure buffer_pool_pressure(struct buffer_pool *pool)
{
	size_t in_use = pool->in_use;

	if (in_use > BUDGET + BUDGET / 2)
		return PRESSURE_HIGH;
	return in_use > BUDGET ? PRESSURE_SOME : PRESSURE_NONE;
}

static size_t footprint(const struct piece *piece)
{
	return piece->text.capacity + piece->batch.capacity * sizeof(struct item) +
	       piece->range.runs.capacity * sizeof(struct run);
}

static struct piece *take_spare(struct buffer_pool *pool)
{
	guard(&pool->lock);
	if (!pool->spare_count)
		return NULL;
	pool->spare_size -= footprint(pool->spares[--pool->spare_count]);
	return pool->spares[pool->spare_count];
}

struct piece *buffer_pool_take(struct buffer_pool *pool, bool wants_large)
{
	struct piece *piece = wants_large ? take_spare(pool) : NULL;

	return piece ?: calloc(1, sizeof(*piece));
}

void buffer_pool_charge(struct buffer_pool *pool, struct piece *piece)
{
	piece->charge = footprint(piece);
	pool->in_use += piece->charge;
}

static bool keep_spare(struct buffer_pool *pool, struct piece *piece)
{
	size_t size = footprint(piece);

	guard(&pool->lock);
	if (size < LARGE_SIZE || size > MAX_SPARE_SIZE || pool->spare_size + size > SPARE_BUDGET ||
	    pool->spare_count == MAX_SPARE_PIECES)
		return false;
	pool->spares[pool->spare_count++] = piece;
	pool->spare_size += size;
	return true;
}

void buffer_pool_return(struct buffer_pool *pool, struct piece *piece)
{
	pool->in_use -= piece->charge;
	piece->charge = 0;
	piece->is_rendered = false;
	range_clear(&piece->range);
	batch_clear(&piece->batch);
	if (!keep_spare(pool, piece))
		piece_destroy(piece);
}
