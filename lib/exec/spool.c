// SPDX-License-Identifier: LGPL-2.1-or-later
#include "exec/spool.h"

int spool_add(struct spool *spool, uint64_t number, const struct buf *text, struct error *error)
{
	if (!text->len)
		return 0;
	while (spool->texts.count <= number)
		if (!array_add(&spool->texts, (struct extent){ 0 }))
			return fail_no_memory(error);
	return spill_add(spool->spill, text, &spool->texts.items[number], error);
}

int spool_read(const struct spool *spool, uint64_t number, size_t skip, size_t size,
	       struct buf *out)
{
	char *to = buf_reserve(out, size);
	int err;

	if (!to)
		return -ENOMEM;
	err = spill_read(spool->spill, &spool->texts.items[number], skip, to, size);
	if (!err)
		out->len += size;
	return err;
}

void spool_deinit(struct spool *spool)
{
	array_for_each(text, &spool->texts)
		extent_deinit(text);
	array_deinit(&spool->texts);
	spill_unref(spool->spill);
}
