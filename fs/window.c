// SPDX-License-Identifier: LGPL-2.1-or-later
#include "window.h"

#define BUDGET (12 * MIB)
#define LARGE_SIZE (64 * KIB)
#define MAX_SPARE_SIZE MIB
#define TAIL_SIZE (8 * KIB)

void stockroom_init(struct stockroom *stockroom)
{
	*stockroom = (struct stockroom){ 0 };
	pthread_mutex_init(&stockroom->lock, NULL);
}

static void slot_destroy(struct slot *slot)
{
	piece_deinit(&slot->piece);
	free(slot);
}

void stockroom_deinit(struct stockroom *stockroom)
{
	while (stockroom->spare_count)
		slot_destroy(stockroom->spares[--stockroom->spare_count]);
}

enum pressure stockroom_pressure(struct stockroom *stockroom)
{
	size_t in_use = stockroom->in_use;

	return in_use > BUDGET + BUDGET / 2 ? PRESSURE_HIGH :
	       in_use > BUDGET		    ? PRESSURE_SOME :
					      PRESSURE_NONE;
}

struct slot *slot_take(struct stockroom *stockroom, bool wants_large)
{
	guard(&stockroom->lock);
	if (wants_large && stockroom->spare_count)
		return stockroom->spares[--stockroom->spare_count];
	return calloc(1, sizeof(struct slot));
}

static size_t footprint(const struct slot *slot)
{
	return slot->piece.text.capacity + slot->piece.batch.capacity * sizeof(struct item);
}

void slot_return(struct stockroom *stockroom, struct slot *slot)
{
	stockroom->in_use -= slot->charge;
	slot->charge = 0;
	slot->is_rendered = false;
	batch_clear(&slot->piece.batch);

	guard(&stockroom->lock);
	if (footprint(slot) >= LARGE_SIZE && footprint(slot) <= MAX_SPARE_SIZE &&
	    stockroom->spare_count < MAX_SPARE_SLOTS)
		stockroom->spares[stockroom->spare_count++] = slot;
	else
		slot_destroy(slot);
}

void window_init(struct window *window, struct stockroom *stockroom)
{
	*window = (struct window){ .stockroom = stockroom };
	TAILQ_INIT(&window->slots);
}

static void drop_first(struct window *window)
{
	struct slot *slot = TAILQ_FIRST(&window->slots);

	TAILQ_REMOVE(&window->slots, slot, link);
	window->start += slot->piece.text.len;
	slot_return(window->stockroom, slot);
}

void window_reset(struct window *window, uint64_t offset)
{
	while (!TAILQ_EMPTY(&window->slots))
		drop_first(window);
	window->start = window->ready_end = offset;
	window->unready = NULL;
}

void window_append(struct window *window, struct slot *slot)
{
	TAILQ_INSERT_TAIL(&window->slots, slot, link);
	window->unready = window->unready ?: slot;
}

void window_mark_rendered(struct window *window, struct slot *slot)
{
	slot->is_rendered = true;
	slot->charge = footprint(slot);
	window->stockroom->in_use += slot->charge;

	while ((slot = window->unready) && slot->is_rendered) {
		window->unready = TAILQ_NEXT(slot, link);
		slot->piece.offset = window->ready_end;
		window->ready_end += slot->piece.text.len;
		if (!slot->piece.text.len) {
			TAILQ_REMOVE(&window->slots, slot, link);
			slot_return(window->stockroom, slot);
		}
	}
}

void window_drop_before(struct window *window, uint64_t offset)
{
	while (TAILQ_FIRST(&window->slots) != window->unready &&
	       window->start + TAILQ_FIRST(&window->slots)->piece.text.len <= offset)
		drop_first(window);
}

void window_keep_tail(struct window *window)
{
	struct slot *last = TAILQ_LAST(&window->slots, slot_list), *tail;
	uint64_t end = window->ready_end;
	size_t len;

	if (window->unready || !last ||
	    (last == TAILQ_FIRST(&window->slots) && footprint(last) <= 2 * TAIL_SIZE))
		return;
	tail = slot_take(window->stockroom, false);
	if (!tail)
		return;
	len = MIN(last->piece.text.len, TAIL_SIZE);
	buf_add(&tail->piece.text, last->piece.text.data + last->piece.text.len - len, len);
	window_reset(window, end - tail->piece.text.len);
	window_append(window, tail);
	window_mark_rendered(window, tail);
}

size_t window_gather(const struct window *window, uint64_t offset, size_t size,
		     struct iovec *vectors, int *count)
{
	size_t total = 0;
	int used = 0;

	for (const struct slot *slot = TAILQ_FIRST(&window->slots);
	     slot != window->unready && total < size && used < *count;
	     slot = TAILQ_NEXT(slot, link)) {
		const struct piece *piece = &slot->piece;
		uint64_t skip = offset + total - piece->offset;

		if (skip >= piece->text.len)
			continue;
		vectors[used] = (struct iovec){ piece->text.data + skip,
						MIN(piece->text.len - skip, size - total) };
		total += vectors[used++].iov_len;
	}
	*count = used;
	return total;
}
