// SPDX-License-Identifier: LGPL-2.1-or-later
#include "stage/span/pairing.h"

static size_t slot_size(size_t key_len)
{
	return sizeof(struct slot) + key_len;
}

static void release(struct pairing *pairing, struct slot *slot, struct open_span **link)
{
	struct open_span *open_span = *link;

	*link = open_span->outer;
	slot->depth--;
	pairing->open_count--;
	pairing->size -= open_span->size;
	if (pairing->spare_count < MAX_SPARES)
		pairing->spares[pairing->spare_count++] = open_span;
	else
		free(open_span);
}

void pairing_close(struct pairing *pairing, struct slot *slot)
{
	release(pairing, slot, &slot->innermost);
}

void pairing_withdraw(struct pairing *pairing, struct slot *slot, struct open_span *open_span)
{
	struct open_span **link = &slot->innermost;

	while (*link != open_span)
		link = &(*link)->outer;
	if (open_span->outer)
		open_span->outer->children += open_span->children;
	if (pairing->on_give_up)
		pairing->on_give_up(pairing, open_span);
	release(pairing, slot, link);
}

void pairing_give_up(struct pairing *pairing, struct slot *slot)
{
	pairing_withdraw(pairing, slot, slot->innermost);
}

void pairing_give_up_all(struct pairing *pairing, struct slot *slot)
{
	while (slot->innermost)
		pairing_give_up(pairing, slot);
}

void pairing_remove(struct pairing *pairing, struct slot *slot)
{
	struct bytes key = { slot->key, hash_link_key_len(&slot->link) };
	struct slot **recent = pairing_recent(pairing, key);

	if (recent)
		*recent = NULL;
	pairing->size -= slot_size(key.len);
	hash_map_remove(&pairing->slots, &slot->link);
	free(slot);
}

void pairing_clear(struct pairing *pairing)
{
	hash_map_for_each(struct slot, slot, &pairing->slots) {
		while (slot->innermost)
			pairing_close(pairing, slot);
		pairing_remove(pairing, slot);
	}
	while (pairing->spare_count)
		free(pairing->spares[--pairing->spare_count]);
}

static bool is_over(const struct pairing *pairing, size_t quarters)
{
	return MAX(hash_map_count(&pairing->slots), pairing->open_count) >=
		       MAX_OPEN_SPANS / 4 * quarters ||
	       pairing->size >= MAX_OPEN_BYTES / 4 * quarters;
}

/* It frees a quarter at once, so that the walk is rare. */
static void make_room(struct pairing *pairing, const struct slot *spared)
{
	hash_map_for_each(struct slot, slot, &pairing->slots)
		if (!slot->innermost && !slot->owed_ends && slot != spared)
			pairing_remove(pairing, slot);
	hash_map_for_each(struct slot, slot, &pairing->slots) {
		if (!is_over(pairing, 3))
			return;
		pairing->has_overflowed = true;
		pairing_give_up_all(pairing, slot);
		if (slot != spared)
			pairing_remove(pairing, slot);
	}
}

struct slot *pairing_add(struct pairing *pairing, struct bytes key)
{
	struct slot *slot = calloc(1, slot_size(key.len));

	if (!slot)
		return NULL;
	if (is_over(pairing, 4))
		make_room(pairing, NULL);
	memcpy(slot->key, key.data, key.len);
	if (hash_map_add(&pairing->slots, &slot->link, slot->key, key.len)) {
		free(slot);
		return NULL;
	}
	pairing->size += slot_size(key.len);
	return slot;
}

static uint8_t *copy_record(struct record *record, uint8_t *to)
{
	const uint8_t *from = record->data;

	record->data = to;
	return record->type ? mempcpy(to, from, record->size) : to;
}

static inline struct open_span *allocate(struct pairing *pairing, size_t size)
{
	struct open_span *spare =
		pairing->spare_count ? pairing->spares[--pairing->spare_count] : NULL;

	if (likely(spare && spare->size == size))
		return spare;
	free(spare);
	return malloc(size);
}

struct open_span *pairing_open(struct pairing *pairing, struct slot *slot, const struct edge *edge,
			       const struct record stacks[2])
{
	size_t size = sizeof(struct open_span) + edge->record.size + stacks[0].size +
		      stacks[1].size + RECORD_SLACK;
	struct open_span *open_span = allocate(pairing, size);
	uint8_t *to;

	if (!open_span)
		return NULL;
	if (unlikely(slot->depth == MAX_NESTING)) {
		pairing->has_overflowed = true;
		pairing_give_up_all(pairing, slot);
	}
	if (unlikely(is_over(pairing, 4)))
		make_room(pairing, slot);
	/*
	 * An initializer would clear the whole struct first, which costs as much as the rest of
	 * this function.
	 */
	open_span->edge = *edge;
	open_span->stacks[0] = stacks[0];
	open_span->stacks[1] = stacks[1];
	open_span->outer = slot->innermost;
	open_span->size = size;
	open_span->children = 0;
	open_span->note = 0;
	open_span->is_doubtful = false;
	open_span->is_ambiguous = false;
	open_span->is_cut = false;
	to = copy_record(&open_span->edge.record, open_span->bytes);
	to = copy_record(&open_span->stacks[1], copy_record(&open_span->stacks[0], to));
	memset(to, 0, RECORD_SLACK);
	slot->innermost = open_span;
	slot->depth++;
	pairing->open_count++;
	pairing->size += size;
	return open_span;
}
