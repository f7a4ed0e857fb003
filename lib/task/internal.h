/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the files of this layer share. The store's lock is held across any call here. */
#pragma once

#include "task/fact_table.h"

/* What was lost is later than @after and earlier than @before. */
struct task_gap {
	uint64_t after;
	uint64_t before;
	uint64_t serial;
};

struct kept_listing {
	struct fd_listing *listing;
	uint64_t serial;
};

/* All that answers are inferred from. */
struct knowledge {
	struct fact_table *table;
	uint64_t serial;		     /* of the latest fact or gap that it has */
	ARRAY(struct task_gap) gaps;	     /* in order, and apart */
	ARRAY(struct kept_listing) listings; /* by rising serial */
	size_t listings_size;
	uint64_t start;
	unsigned int flags;
	uint32_t clock_epoch;
};

struct task_store {
	atomic_uint refs;
	struct task_store *origin; /* of a snapshot: a reference, whose lock it shares */
	pthread_mutex_t lock;
	struct knowledge known;
	size_t limit;
	size_t compact_at; /* the size at which the table is next replaced */
};

static inline pthread_mutex_t *task_store_lock(struct task_store *store)
{
	return store->origin ? &store->origin->lock : &store->lock;
}

void knowledge_deinit(struct knowledge *known);
/* Gives @to, which has none, those listings of @from that are later than @serial and its own start.
 */
int knowledge_copy_listings(struct knowledge *to, const struct knowledge *from, uint64_t serial);

/* As task_store_add(), but even from before the store's start. */
int task_store_insert(struct task_store *store, const struct task_fact *fact);

/* infer.c and life.c */

/* A number, or that of a text. A process's attribute is sought under @pid itself. */
uint32_t infer_value(const struct knowledge *known, enum task_attribute attribute, int32_t pid,
		     uint64_t time);
struct task_life infer_life(const struct knowledge *known, int32_t pid, uint64_t time);

/* excerpt.c */

struct excerpt_request {
	uint64_t since;
	unsigned int left_out; /* a mask of attributes */
	size_t size;	       /* it starts later if it would be much larger than this */
	uint64_t after_serial; /* if not 0, it has only what was added after that */
};

/* Fills in @ret, with a table of its own and no redundant fact, to give the same answers. */
int excerpt_make(const struct knowledge *known, const struct excerpt_request *request,
		 struct knowledge *ret);
