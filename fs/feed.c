// SPDX-License-Identifier: LGPL-2.1-or-later
#include "feed.h"

#define MAX_VECTORS 256
#define SMALL_PIECE_SIZE (4 * KIB)
#define USUAL_MIN_PIECE_SIZE (32 * KIB)
#define MIN_READ_AHEAD (64 * KIB)
#define GATHERING_TIME (2 * MSEC)

/* Not a result: the request must wait. */
#define NOT_YET (-EINPROGRESS)

static void run(struct job *job, struct printer *printer);

void feed_init(struct feed *feed, const struct feed_ops *ops, struct workers *workers,
	       struct stockroom *stockroom)
{
	*feed = (struct feed){ ops, workers, { .run = run }, .refs = 1 };
	pthread_mutex_init(&feed->lock, NULL);
	TAILQ_INIT(&feed->requests);
	window_init(&feed->window, stockroom);
}

static void unref(struct feed *feed)
{
	if (--feed->refs)
		return;
	window_reset(&feed->window, 0);
	document_destroy(feed->document);
	feed->ops->destroy(feed);
}

static void schedule_with(struct feed *feed, void (*add)(struct workers *pool, struct job *job))
{
	if (atomic_exchange(&feed->is_queued, true))
		return;
	feed->refs++;
	add(feed->workers, &feed->job);
}

static void schedule(struct feed *feed)
{
	schedule_with(feed, workers_add);
}

static void wake(void *context)
{
	struct feed *feed = context;

	feed->is_woken = true;
	schedule(feed);
}

static enum pressure pressure(const struct feed *feed)
{
	return stockroom_pressure(feed->window.stockroom);
}

static uint64_t request_end(const struct feed *feed, const struct request *request)
{
	return MIN(request->offset + request->size, document_size(feed->document));
}

static bool is_idle(const struct feed *feed)
{
	return !feed->is_fetching && !feed->rendering;
}

static bool needs_seek(const struct feed *feed, const struct request *request)
{
	return request->offset < feed->window.start ||
	       request->offset > MAX(feed->fetched_end, feed->sought);
}

/* How far past what has been delivered it is worth getting, for a reader that goes on as it has. */
static uint64_t read_ahead(const struct feed *feed)
{
	if (!feed->is_sequential || pressure(feed) != PRESSURE_NONE)
		return 0;
	return MAX(feed->read_size, MIN_READ_AHEAD);
}

static bool wants_fetch(const struct feed *feed)
{
	const struct request *request = TAILQ_FIRST(&feed->requests);
	uint64_t wanted = feed->delivered;

	if (feed->is_fetching || feed->is_closed || feed->err || feed->has_ended || feed->is_dry ||
	    feed->rendering >= feed->workers->cores)
		return false;
	if (feed->stage != FEED_READY)
		return true;
	if (feed->stream) {
		if ((request || feed->is_polled) && !feed->rendering &&
		    feed->window.ready_end == feed->delivered)
			return true;
		return feed->window.ready_end < feed->delivered + read_ahead(feed);
	}
	if (request && request->kind == REQUEST_READ) {
		if (needs_seek(feed, request))
			return false;
		wanted = request_end(feed, request);
	}
	return feed->fetched_end < MIN(wanted + read_ahead(feed), document_size(feed->document));
}

static bool wants_finish(const struct feed *feed)
{
	return feed->stage == FEED_MEASURING && feed->has_ended && is_idle(feed) && !feed->err &&
	       !feed->is_closed;
}

/* Each answer wakes the reader, so while more is being made, it had better go in the same one. */
static bool is_worth_waiting(const struct feed *feed, const struct request *request)
{
	return request->kind == REQUEST_READ &&
	       feed->window.ready_end - request->offset < request->size / 2 &&
	       (!is_idle(feed) || wants_fetch(feed)) &&
	       monotonic_now() - request->arrived_at < GATHERING_TIME;
}

/* These give NOT_YET, an error, or how much there is to answer with. */

static ssize_t judge_stream(struct feed *feed, const struct request *request)
{
	struct window *window = &feed->window;
	uint64_t offset = request->kind == REQUEST_POLL ? feed->delivered : request->offset;

	if (offset < window->start || offset > feed->delivered)
		return -ESPIPE;
	if (offset < window->ready_end)
		return is_worth_waiting(feed, request) ?
			       NOT_YET :
			       (ssize_t)MIN(window->ready_end - offset, request->size);
	if (!is_idle(feed) || !(feed->err || feed->has_ended || feed->is_dry))
		return NOT_YET;
	if (feed->err || feed->has_ended)
		return request->kind == REQUEST_POLL ? 1 : feed->err;

	window_keep_tail(window);
	if (request->kind == REQUEST_READ)
		return request->may_wait ? NOT_YET : -EAGAIN;
	feed->is_polled |= request->may_wait;
	return 0;
}

static void seek(struct feed *feed, uint64_t offset)
{
	feed->sought = offset;
	feed->fetched_end = document_seek(feed->document, offset);
	window_reset(&feed->window, feed->fetched_end);
	feed->is_sequential = false;
	feed->has_ended = false;
}

static ssize_t judge_captured(struct feed *feed, const struct request *request)
{
	uint64_t end = request_end(feed, request), ready_end;
	int err = feed->err;

	if (request->kind == REQUEST_POLL || request->offset >= end)
		return request->kind == REQUEST_POLL;
	if (err || needs_seek(feed, request)) {
		if (!is_idle(feed))
			return NOT_YET;
		/* After a failure too, so that the next read tries afresh. */
		seek(feed, request->offset);
		feed->err = 0;
		return err ?: NOT_YET;
	}
	window_drop_before(&feed->window, request->offset);
	ready_end = MIN(feed->window.ready_end, end);
	if (ready_end == end ||
	    (ready_end > request->offset && !request->must_fill && pressure(feed) == PRESSURE_HIGH))
		return (ssize_t)(ready_end - request->offset);
	return NOT_YET;
}

static ssize_t judge(struct feed *feed, const struct request *request)
{
	if (feed->stage != FEED_READY)
		return feed->err ?: NOT_YET;
	if (request->kind == REQUEST_OPEN)
		return 0;
	return feed->stream ? judge_stream(feed, request) : judge_captured(feed, request);
}

static void note_delivery(struct feed *feed, uint64_t offset, size_t len, size_t size)
{
	const struct slot *slot;

	feed->is_sequential = feed->stream || offset == feed->delivered;
	feed->read_size = size;
	feed->delivered = feed->stream ? MAX(feed->delivered, offset + len) : offset + len;
	if (!feed->stream)
		return;
	for (slot = TAILQ_FIRST(&feed->window.slots); slot != feed->window.unready;
	     slot = TAILQ_NEXT(slot, link))
		if (slot->piece.offset < feed->delivered)
			document_delivered(
				feed->document, &slot->piece,
				MIN(feed->delivered - slot->piece.offset, slot->piece.text.len));
}

/* A stream keeps its last answer, so that the short seek back of head or bash's read works. */
static void drop_delivered(struct feed *feed, uint64_t offset)
{
	window_drop_before(&feed->window, feed->stream ? offset : feed->delivered);
	if (!feed->stream && pressure(feed) == PRESSURE_HIGH && is_idle(feed))
		seek(feed, feed->delivered);
}

static void answer(struct feed *feed, struct request *request, ssize_t result)
{
	bool has_data = request->kind == REQUEST_READ && result > 0;
	struct iovec vectors[MAX_VECTORS];
	auto_buf struct buf joined = { 0 };
	uint64_t offset = request->offset;
	int count = 0;

	TAILQ_REMOVE(&feed->requests, request, link);
	for (size_t done = 0; has_data && done < (size_t)result;) {
		/* A sparse view has too many small pieces for one writev(). */
		for (int i = 0; i < count; i++)
			buf_add(&joined, vectors[i].iov_base, vectors[i].iov_len);
		count = MAX_VECTORS - 1;
		done += window_gather(&feed->window, offset + done, result - done, vectors, &count);
	}
	if (joined.len) {
		memmove(vectors + 1, vectors, count++ * sizeof(*vectors));
		vectors[0] = (struct iovec){ joined.data, joined.len };
	}
	if (joined.failed)
		result = -ENOMEM;
	else if (has_data)
		note_delivery(feed, offset, result, request->size);
	if (wants_fetch(feed))
		schedule(feed);

	pthread_mutex_unlock(&feed->lock);
	feed->ops->answer(feed, request, result, vectors, count);
	pthread_mutex_lock(&feed->lock);
	if (has_data && result > 0)
		drop_delivered(feed, offset);
}

static void notify_poller(struct feed *feed)
{
	if (!feed->is_polled ||
	    (feed->window.ready_end == feed->delivered && !feed->err && !feed->has_ended))
		return;
	feed->is_polled = false;
	pthread_mutex_unlock(&feed->lock);
	feed->ops->notify(feed);
	pthread_mutex_lock(&feed->lock);
}

/* The source ticks for as long as anybody waits on it. */
static void update_waiting(struct feed *feed)
{
	bool should_wait = feed->is_dry && !feed->is_closed &&
			   (feed->is_polled || !TAILQ_EMPTY(&feed->requests));

	if (should_wait && !feed->is_waiting)
		reader_wait(feed->stream, wake, feed);
	else if (!should_wait && feed->is_waiting)
		reader_stop_waiting(feed->stream);
	feed->is_waiting = should_wait;
}

/* The first request that can be answered. One that waits for a stream holds up no other. */
static struct request *find_answerable(struct feed *feed, ssize_t *result)
{
	struct request *request;

	TAILQ_FOREACH(request, &feed->requests, link) {
		*result = judge(feed, request);
		if (*result != NOT_YET)
			return request;
		if (!feed->stream)
			break;
	}
	return NULL;
}

/* Does whatever can be done now without reading the trace. */
static void advance(struct feed *feed, void (*add)(struct workers *pool, struct job *job))
{
	struct request *request;
	ssize_t result;

	if (!feed->is_answering) {
		feed->is_answering = true;
		do {
			notify_poller(feed);
			request = find_answerable(feed, &result);
			if (request)
				answer(feed, request, result);
		} while (request);
		feed->is_answering = false;
	}
	update_waiting(feed);
	if (wants_fetch(feed) || wants_finish(feed))
		schedule_with(feed, add);
}

static void open_or_finish(struct feed *feed)
{
	struct document *document = feed->document;
	int err;

	feed->is_fetching = true;
	pthread_mutex_unlock(&feed->lock);
	err = document ? feed->ops->finish(feed, document) : feed->ops->open(feed, &document);
	pthread_mutex_lock(&feed->lock);
	feed->is_fetching = feed->has_ended = false;
	feed->document = document;
	feed->err = err;
	if (err)
		return;
	feed->stream = document_stream(document);
	feed->stage = feed->stream || feed->stage == FEED_MEASURING ? FEED_READY : FEED_MEASURING;
}

static size_t piece_size(const struct feed *feed)
{
	const struct request *request = TAILQ_FIRST(&feed->requests);
	size_t size = MAX(request ? request->size : 0, feed->read_size);

	if (!feed->stream)
		return PIECE_SIZE;
	return pressure(feed) != PRESSURE_NONE ? SMALL_PIECE_SIZE :
						 MIN(MAX(size, USUAL_MIN_PIECE_SIZE), PIECE_SIZE);
}

static struct slot *fetch(struct feed *feed)
{
	size_t size = piece_size(feed);
	struct slot *slot = slot_take(feed->window.stockroom, size == PIECE_SIZE);
	int more;

	feed->is_fetching = true;
	feed->has_new_request = false;
	pthread_mutex_unlock(&feed->lock);
	more = slot ? document_fetch(feed->document, size, &slot->piece) : -ENOMEM;
	pthread_mutex_lock(&feed->lock);
	feed->is_fetching = false;
	if (more > 0)
		return slot;

	/* What was written just before a request came must not be missed for it. */
	if (more == -EAGAIN)
		feed->is_dry = !feed->has_new_request;
	else if (more)
		feed->err = more;
	else
		feed->has_ended = true;
	if (slot)
		slot_return(feed->window.stockroom, slot);
	return NULL;
}

static void make_piece(struct feed *feed, struct printer *printer)
{
	bool is_measuring = feed->stage == FEED_MEASURING;
	struct slot *slot = fetch(feed);
	int err;

	if (!slot)
		return;
	if (!is_measuring) {
		window_append(&feed->window, slot);
		feed->fetched_end = slot->piece.end;
	}
	feed->rendering++;
	if (wants_fetch(feed))
		schedule(feed);

	pthread_mutex_unlock(&feed->lock);
	err = document_render(feed->document, &slot->piece, printer);
	pthread_mutex_lock(&feed->lock);
	feed->rendering--;
	feed->err = feed->err ?: err;
	if (is_measuring)
		slot_return(feed->window.stockroom, slot);
	else if (!err)
		window_mark_rendered(&feed->window, slot);
}

/* One piece a turn, so that a long file delays no other. */
static void run(struct job *job, struct printer *printer)
{
	struct feed *feed = container_of(job, struct feed, job);

	pthread_mutex_lock(&feed->lock);
	feed->is_queued = false;
	if (atomic_exchange(&feed->is_woken, false)) {
		feed->is_dry = false;
		update_waiting(feed);
	}
	if (printer) {
		if (wants_finish(feed) || (wants_fetch(feed) && feed->stage == FEED_UNOPENED))
			open_or_finish(feed);
		else if (wants_fetch(feed))
			make_piece(feed, printer);
		advance(feed, workers_add_quietly);
	}
	pthread_mutex_unlock(&feed->lock);
	unref(feed);
}

void feed_submit(struct feed *feed, struct request *request)
{
	request->arrived_at = monotonic_now();
	feed->refs++;
	pthread_mutex_lock(&feed->lock);
	TAILQ_INSERT_TAIL(&feed->requests, request, link);
	feed->has_new_request = true;
	feed->is_dry = false;
	advance(feed, workers_add);
	pthread_mutex_unlock(&feed->lock);
	unref(feed);
}

void feed_cancel(struct feed *feed, bool (*is_cancelled)(struct request *request),
		 struct request_list *ret)
{
	struct request *request, *next;

	guard(&feed->lock);
	for (request = TAILQ_FIRST(&feed->requests); request; request = next) {
		next = TAILQ_NEXT(request, link);
		if (!is_cancelled(request))
			continue;
		TAILQ_REMOVE(&feed->requests, request, link);
		TAILQ_INSERT_TAIL(ret, request, link);
		schedule(feed);
	}
}

void feed_close(struct feed *feed)
{
	pthread_mutex_lock(&feed->lock);
	feed->is_closed = true;
	feed->is_polled = false;
	update_waiting(feed);
	pthread_mutex_unlock(&feed->lock);
	unref(feed);
}
