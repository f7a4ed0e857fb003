/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Text that is kept rather than made again, within frozen_max=. Not thread-safe. */
#pragma once

#include "log/log.h"

struct spool {
	struct store *store; /* the owner sets it; the rest starts zeroed */
	ARRAY(char *) texts; /* by piece */
	uint64_t size;
};

/* Pieces may come in any order. */
int spool_add(struct spool *spool, uint64_t number, const struct buf *text, struct error *error);
void spool_deinit(struct spool *spool);
