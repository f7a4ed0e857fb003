// SPDX-License-Identifier: LGPL-2.1-or-later
#include "block/batch.h"

void outlook_clear(struct outlook *outlook)
{
	array_for_each(sequel, &outlook->sequels)
		block_unref(sequel->next);
	outlook->sequels.count = outlook->gaps_ahead.count = outlook->end_time = 0;
}

void outlook_deinit(struct outlook *outlook)
{
	outlook_clear(outlook);
	array_deinit(&outlook->sequels);
	array_deinit(&outlook->gaps_ahead);
}

void batch_clear(struct batch *batch)
{
	array_for_each(block, &batch->blocks)
		block_unref(*block);
	batch->count = batch->blocks.count = batch->unpaired = 0;
	outlook_clear(&batch->outlook);
	symtab_unref(take_ptr(batch->symtab));
}

void batch_deinit(struct batch *batch)
{
	batch_clear(batch);
	outlook_deinit(&batch->outlook);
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
