// SPDX-License-Identifier: LGPL-2.1-or-later
#include "block/batch.h"

void batch_clear(struct batch *batch)
{
	struct block **blocks = (void *)batch->blocks.data;

	for (size_t i = 0; i < batch->blocks.len / sizeof(struct block *); i++)
		block_unref(blocks[i]);
	buf_clear(&batch->blocks);
	batch->count = 0;
	symtab_unref(take_ptr(batch->symtab));
}

void batch_deinit(struct batch *batch)
{
	batch_clear(batch);
	buf_deinit(&batch->blocks);
	free(batch->items);
	*batch = (struct batch){ 0 };
}

int batch_reserve(struct batch *batch, size_t capacity)
{
	struct item *items;

	if (capacity <= batch->capacity)
		return 0;
	items = reallocarray(batch->items, capacity, sizeof(*items));
	if (!items)
		return -ENOMEM;
	batch->items = items;
	batch->capacity = capacity;
	return 0;
}

int batch_hold(struct batch *batch, struct block *block)
{
	if (!buf_try_reserve(&batch->blocks, sizeof(struct block *)))
		return -ENOMEM;
	buf_add(&batch->blocks, &block, sizeof(struct block *));
	block_ref(block);
	return 0;
}
