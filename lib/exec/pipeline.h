/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Turns a document into answers. Requests wait in a queue, not in threads; workers make the pieces
 * that they need, several at a time and a little ahead. Any thread may call anything here, and none
 * of these calls reads a trace or waits for one that does.
 *
 * An endless file whose end has been sought is a log from then on: it has a size, which grows, and
 * a read at its end gives nothing rather than waiting. That is what tail expects.
 */
#pragma once

#include "exec/producer.h"

enum request_kind {
	REQUEST_OPEN, /* answered once the document is open and, if it ends, measured */
	REQUEST_READ,
	REQUEST_POLL, /* answered with 1 if a read would not wait */
	/* These two are for an endless file, and are answered with its size in @offset. */
	REQUEST_END, /* skips to the present, and makes it a log */
	REQUEST_SIZE,
};

struct request {
	TAILQ_ENTRY(request) link;
	enum request_kind kind;
	uint64_t offset;
	size_t size;
	uint64_t arrived_at;
	bool may_wait;
	bool must_fill; /* a short answer would be taken for the end of the file */
};

struct pipeline;

/* None is called with the pipeline's lock held. */
struct pipeline_ops {
	struct document_source source;
	/* @result is a negative errno, or the bytes in @vectors. The request is the callee's. */
	void (*answer)(struct pipeline *pipeline, struct request *request, ssize_t result,
		       const struct iovec *vectors, int count);
	/* A poll that was answered with 0 would be answered otherwise now. */
	void (*notify)(struct pipeline *pipeline);
	/* Optional. */
	void (*destroy)(struct pipeline *pipeline);
};

struct pipeline {
	struct producer producer;
	const struct pipeline_ops *ops;
	bool can_reopen; /* a second document would have the same events */

	/* Under the producer's lock. */
	TAILQ_HEAD(request_list, request) requests;
	bool is_answering;
	bool is_polled;
	uint64_t sought;    /* the offset sought by a read of a measured file, or by REQUEST_END */
	atomic_bool is_log; /* it can be read without the lock */
};

void pipeline_init(struct pipeline *pipeline, const struct pipeline_ops *ops, struct exec *exec);

/* There are no requests left. Its work stops, and a worker then destroys it. */
void pipeline_close(struct pipeline *pipeline);

void pipeline_submit(struct pipeline *pipeline, struct request *request);

/* Moves the requests that @is_cancelled says so of to @ret, unanswered. */
void pipeline_cancel(struct pipeline *pipeline, bool (*is_cancelled)(struct request *, void *),
		     void *context, struct request_list *ret);
