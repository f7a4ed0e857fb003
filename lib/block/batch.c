// SPDX-License-Identifier: LGPL-2.1-or-later
#include "block/batch.h"

void batch_clear(struct batch *batch)
{
	array_for_each(block, &batch->blocks)
		block_unref(*block);
	batch->count = batch->blocks.count = 0;
	symtab_unref(take_ptr(batch->symtab));
}

void batch_deinit(struct batch *batch)
{
	batch_clear(batch);
	array_deinit(&batch->blocks);
	array_deinit(batch);
}

int batch_hold(struct batch *batch, struct block *block)
{
	if (!array_add(&batch->blocks, block))
		return -ENOMEM;
	block_ref(block);
	return 0;
}
