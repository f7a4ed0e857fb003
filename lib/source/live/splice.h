/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Makes numbered blocks of a ring's records, with the gaps that the ledger finds between them. A
 * splicer belongs to one drain or one copy, which has the ledger to itself.
 */
#pragma once

#include "source/live/builder_pool.h"
#include "source/live/ledger.h"
#include "source/sampling/whole_stacks.h"

/* Takes the reference to @block, even on failure. */
typedef int block_sink(void *context, struct block *block);

struct splicer {
	const struct ledger *ledger;
	struct abi abi;
	struct block_origin origin;
	struct builder_pool *builders;
	const struct settings_tracker *instance;
	block_sink *add_block;
	void *context;

	struct builder *builder; /* these two are borrowed */
	struct pages *pages;	 /* where the records are */

	struct fed_cpu *fed; /* borrowed too */

	struct whole_stacks *whole_stacks; /* or NULL */
	const struct subbuf_layout *layout;
	struct stack_cursor stack_cursor;

	struct account account;
	struct account flushed;	   /* what the block that is being built follows */
	uint64_t latest;	   /* no gap is given an earlier time than this */
	uint64_t unnumbered_count; /* entries */
};

/* Starts a block afresh, for records in @pages. */
void splice_start(struct splicer *splicer, struct pages *pages);

/* The gaps before @place, for when no event follows them yet. */
void splice_gaps(struct splicer *splicer, struct ring_place place, uint64_t time);

/* Adds the gaps before @place, and then @records, which are @count whole events from there on. */
void splice_records(struct splicer *splicer, struct ring_place place, struct slice records,
		    uint64_t count);

/* The same for records that are yet to be counted and checked. False if they are damaged. */
bool splice_unchecked(struct splicer *splicer, struct ring_place place, struct slice records);

/* For the next @count events, which the builder has already, and which no gap comes among. */
void splice_indexed(struct splicer *splicer, uint64_t count);

/* Leaves out all that is before @place, and @count events from there. The block has no entries. */
void splice_skip(struct splicer *splicer, struct ring_place place, uint64_t count);

/* Hands on the block, if it has any entries, and starts the next. */
int splice_flush(struct splicer *splicer, bool is_numbered);
