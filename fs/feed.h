/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Turns a document into answers. Requests wait in a queue, not in threads; workers make the pieces
 * that they need, several at a time and a little ahead. Any thread may call anything here.
 */
#pragma once

#include "window.h"
#include "workers.h"

enum request_kind {
	REQUEST_OPEN, /* answered once the document is open and, if it ends, measured */
	REQUEST_READ,
	REQUEST_POLL, /* answered with 1 if a read would not wait */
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

struct feed;

/* None is called with the feed's lock held. */
struct feed_ops {
	int (*open)(struct feed *feed, struct document **ret);
	/* For a document that ends, after measuring. */
	int (*finish)(struct feed *feed, struct document *document);
	/* @result is a negative errno, or the bytes in @vectors. The request is the callee's. */
	void (*answer)(struct feed *feed, struct request *request, ssize_t result,
		       const struct iovec *vectors, int count);
	/* A poll that was answered with 0 would be answered otherwise now. */
	void (*notify)(struct feed *feed);
	void (*destroy)(struct feed *feed);
};

enum feed_stage {
	FEED_UNOPENED,
	FEED_MEASURING,
	FEED_READY,
};

struct feed {
	const struct feed_ops *ops;
	struct workers *workers;
	struct job job;
	atomic_uint refs;
	atomic_bool is_queued;
	atomic_bool is_woken;

	pthread_mutex_t lock;
	enum feed_stage stage;
	struct document *document;
	struct reader *stream;
	int err;
	TAILQ_HEAD(request_list, request) requests;
	struct window window;

	bool is_fetching; /* some worker has the document to itself */
	bool is_answering;
	unsigned int rendering;
	bool has_ended;
	bool is_dry;	      /* the last fetch found nothing yet */
	bool has_new_request; /* since that fetch began */
	bool is_waiting;
	bool is_polled;
	bool is_closed;

	uint64_t sought;
	uint64_t fetched_end; /* of a measured document */
	uint64_t delivered;   /* the end of the last answer; for a stream, of the furthest */
	size_t read_size;
	bool is_sequential;
};

void feed_init(struct feed *feed, const struct feed_ops *ops, struct workers *workers,
	       struct stockroom *stockroom);

/* There are no requests left. It is destroyed once the workers have let go. */
void feed_close(struct feed *feed);

void feed_submit(struct feed *feed, struct request *request);

/* Moves the requests that @is_cancelled says so of to @ret, unanswered. */
void feed_cancel(struct feed *feed, bool (*is_cancelled)(struct request *request),
		 struct request_list *ret);
