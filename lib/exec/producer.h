/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Takes a document through its phases on an executor's workers, one short step to a job, and makes
 * its pieces for as long as the owner has a demand for them.
 *
 * Its lock guards the owner's state too. The caller holds it, unless a comment says not.
 */
#pragma once

#include "exec/document.h"
#include "exec/exec.h"
#include "exec/readahead.h"

struct producer;

/* Where the document comes from. These are called by a worker, without the lock. */
struct document_source {
	/*
	 * It may take long, and give up once the producer's is_closed is set. It returns 1 to be
	 * called again, or -EAGAIN after setting the producer's @awaited.
	 */
	int (*open)(struct producer *producer, struct document **ret, struct error *error);
	/* Optional: it may refuse a document that ends, once that has been measured. */
	int (*accept)(struct producer *producer, struct document *document, struct error *error);
	/* Says why the work has failed. */
	void (*explain)(struct producer *producer, const struct error *error);
};

/* Where the pieces go. */
struct producer_owner {
	/* The size of the range that it wants cut next, or 0. It is asked only while serving. */
	size_t (*demand)(struct producer *producer);
	/* Called after each step. It may drop the lock while it works. */
	void (*advance)(struct producer *producer);
	/* Called last of all, by a worker, without the lock. */
	void (*destroy)(struct producer *producer);
};

/* How far the document has come. Only producer_reopen() takes it back. */
enum phase {
	PHASE_OPENING,
	PHASE_PREPARING,
	PHASE_MEASURING, /* an endless one skips this */
	PHASE_SERVING,
};

/* The document's serial side: opening, cutting and finishing. */
enum input_state {
	INPUT_READY,
	INPUT_BUSY, /* a worker has it */
	/* Busy, and a request has come since that must see all that was written. */
	INPUT_BUSY_STALE,
	INPUT_DRY,     /* the source had nothing yet */
	INPUT_WAITING, /* dry, and the source will wake it when it has more */
	INPUT_ENDED,
};

struct producer {
	const struct document_source *source;
	const struct producer_owner *owner;
	struct exec *exec;
	struct job job;
	atomic_uint refs;
	atomic_bool is_woken;
	atomic_bool is_closed;

	pthread_mutex_t lock;
	enum phase phase;
	enum input_state input;
	bool owes_advance; /* the owner counts on one more job, whatever the demand is by then */
	int err;	   /* it makes nothing more until producer_seek() */
	struct document *document;
	bool is_endless;
	enum lag lag;		  /* as of the latest cut */
	struct waitable *awaited; /* what it waits for when it is dry */

	unsigned int in_flight;		   /* pieces that have been cut, and not yet rendered */
	uint64_t next_numbers[TURN_COUNT]; /* of the piece whose turn it is */
	struct piece_list awaiting_turn;
	struct readahead ahead;
	uint64_t cut_end; /* of a measured document */
};

/* These three are called without the lock. Closing stops the work, and drops a reference. */
void producer_init(struct producer *producer, const struct document_source *source,
		   const struct producer_owner *owner, struct exec *exec);
void producer_close(struct producer *producer);
void producer_unref(struct producer *producer);

static inline bool producer_is_idle(const struct producer *producer)
{
	return producer->input != INPUT_BUSY && producer->input != INPUT_BUSY_STALE &&
	       !producer->in_flight;
}

static inline bool producer_is_dry(const struct producer *producer)
{
	return producer->input == INPUT_DRY || producer->input == INPUT_WAITING;
}

bool producer_wants_cut(struct producer *producer);

/* Queues a job, which calls advance() even if it has no other work. */
void producer_schedule(struct producer *producer);
/* Queues one if there is work for it. */
void producer_poke(struct producer *producer);

/* What has been written by now is wanted, even if there was nothing a moment ago. */
void producer_look_again(struct producer *producer);

/* Sets whether a dry producer goes on by itself once the source has more. */
void producer_set_waiting(struct producer *producer, bool is_awaited);

/*
 * Starts afresh with a new document from the same source. The old document must be endless, and the
 * producer idle.
 */
void producer_reopen(struct producer *producer);

/*
 * Starts afresh from the piece that has @offset. The document must be measured, and the producer
 * idle.
 */
void producer_seek(struct producer *producer, uint64_t offset);
