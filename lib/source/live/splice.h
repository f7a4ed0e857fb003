/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Puts a ring's records into a block, with the gaps that the ledger finds between them. */
#pragma once

#include "block/builder.h"
#include "source/live/ledger.h"

struct splicer {
	const struct ledger *ledger;
	struct builder *builder; /* NULL to move the account on, and keep nothing */
	struct abi abi;
	struct account account;
	uint64_t latest; /* no gap is given an earlier time than this */
};

/* The gaps before @place, for when no event follows them yet. */
void splice_gaps(struct splicer *splicer, struct ring_place place, uint64_t time);

/* Those, and then @records, which are @count whole events from @place on. */
void splice_records(struct splicer *splicer, struct ring_place place, struct slice records,
		    uint64_t count);
