// SPDX-License-Identifier: LGPL-2.1-or-later
#include "exec/spool.h"

int spool_add(struct spool *spool, uint64_t number, const struct buf *text, struct error *error)
{
	int err;

	if (!text->len)
		return 0;
	while (spool->texts.count <= number)
		if (!array_add(&spool->texts, NULL))
			return fail_no_memory(error);
	err = store_charge(spool->store, text->len, error);
	if (err)
		return err;
	spool->size += text->len;
	spool->texts.items[number] = malloc(text->len);
	if (!spool->texts.items[number])
		return fail_no_memory(error);
	memcpy(spool->texts.items[number], text->data, text->len);
	return 0;
}

void spool_deinit(struct spool *spool)
{
	array_for_each(text, &spool->texts)
		free(*text);
	array_deinit(&spool->texts);
	if (spool->size)
		store_refund(spool->store, spool->size);
}
