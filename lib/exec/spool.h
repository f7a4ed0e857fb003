/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Text that is kept rather than made again. One thread at a time adds to it; then any may read. */
#pragma once

#include "log/spill.h"

struct spool {
	struct spill *spill;	    /* a reference: the owner sets it, and the rest starts zeroed */
	ARRAY(struct extent) texts; /* by piece */
};

/* Pieces may come in any order. */
int spool_add(struct spool *spool, uint64_t number, const struct buf *text, struct error *error);
/* Appends @size bytes of piece @number, from @skip on. */
int spool_read(const struct spool *spool, uint64_t number, size_t skip, size_t size,
	       struct buf *out);
void spool_deinit(struct spool *spool);
