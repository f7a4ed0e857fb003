// SPDX-License-Identifier: LGPL-2.1-or-later
#include "exec/document.h"

#include "exec/spool.h"

#define KEPT_PIECE_SIZE (256 * KIB)
#define SPOOLED_PIECE_SIZE MIB
/* State moves to another core's cache at each turn, so turns had better be long. */
#define TURN_SIZE (2 * RANGE_SIZE)
#define CUTS_BEFORE_PREFETCHING 4

/* JSON is about this many times the size of its records. */
#define USUAL_EXPANSION 8

enum pass {
	PASS_ENDLESS,
	PASS_MEASURING,
	PASS_MEASURED, /* there is nothing more to measure, but it is yet to be finished */
	PASS_READING,
};

struct document {
	struct buf head;
	struct buf tail;
	enum pass pass;

	struct store *store;
	struct reader *reader; /* NULL if there are no events, or no more need of it */
	struct stage *stages;
	const struct sink *sink;
	void *state;
	bool has_started;
	void *bookmark; /* where the reader was before the sink's survey */
	void *partials; /* the reducer's, one for each worker */
	bool is_awaited;
	bool is_spooled;
	unsigned int view_stacks;  /* those that stack= names */
	unsigned int added_stacks; /* those that become items, after their events */

	/* Whoever cuts has these. */
	uint64_t next_number;
	uint64_t next_offset;
	uint64_t cuts_in_a_row;
	size_t charge; /* for the reader, against frozen_max= */

	/* Whoever takes the stages' turn has these, or with no stages, whoever cuts. */
	atomic_bool has_ended;		    /* no piece is needed after those that have been cut */
	bool is_flushing;		    /* the stages have had the last batch */
	struct block_origin reached_origin; /* of the latest item */
	uint64_t reached_time;

	struct index_cache *cache;
	struct buf key; /* in the cache; empty if it has no place there */

	pthread_mutex_t lock; /* for these, while measuring */
	struct piece_index *index;
	struct spool spool;
	uint64_t *stream_sizes;
};

struct document *document_create(void)
{
	struct document *document = calloc(1, sizeof(*document));

	if (document) {
		document->pass = PASS_MEASURED;
		pthread_mutex_init(&document->lock, NULL);
	}
	return document;
}

static unsigned int stacks_to_add(const struct sink *sink, const struct query *query,
				  const struct source *source)
{
	/* A whole CPU has every stack already, where they are events. */
	if (sink->stacks == STACKS_ALWAYS)
		return !query_has_only(query, KEY_KEEPS_WHOLE_CPUS) || source->has_call_chains ?
			       STACK_ANY :
			       0;
	return sink->stacks == STACKS_AS_LINES ? query->stacks : 0;
}

int document_open(struct reader_request request, const struct sink *sink, struct document **ret,
		  struct error *error)
{
	struct document *document = document_create();
	int err;

	if (!document)
		return fail_no_memory(error);
	request.query = request.query ?: empty_query;
	document->sink = sink;
	document->is_awaited = request.flags & READER_IS_AWAITED;
	document->store = &request.instance->source->store;
	document->view_stacks = request.query->stacks;
	document->added_stacks = stacks_to_add(sink, request.query, request.instance->source);
	request.flags |= sink->reader_flags | (document->added_stacks ? READER_LOOKS_AHEAD : 0);
	err = reader_create(&request, &document->reader, error);

	if (err)
		document_destroy(document);
	else
		*ret = document;
	return err;
}

struct reader *document_reader(const struct document *document)
{
	return document->reader;
}

void document_set_stages(struct document *document, struct stage *stages)
{
	document->stages = stages;
}

static void *partial_at(const struct document *document, size_t worker)
{
	return (char *)document->partials + worker * document->sink->reducer->partial_size;
}

static void drop_partials(struct document *document)
{
	for (size_t i = 0; document->partials && i < MAX_WORKERS; i++)
		if (document->sink->reducer->deinit)
			document->sink->reducer->deinit(partial_at(document, i));
	free(take_ptr(document->partials));
}

static void close_reader(struct document *document)
{
	drop_partials(document);
	if (document->state && document->sink->destroy)
		document->sink->destroy(take_ptr(document->state));
	stages_destroy(take_ptr(document->stages));
	reader_close(take_ptr(document->reader));
}

void document_destroy(struct document *document)
{
	if (!document)
		return;
	close_reader(document);
	if (document->charge)
		store_refund(document->store, document->charge);
	spool_deinit(&document->spool);
	piece_index_unref(document->index);
	free(document->stream_sizes);
	buf_deinit(&document->key);
	buf_deinit(&document->head);
	buf_deinit(&document->tail);
	free(document->bookmark);
	free(document);
}

struct buf *document_head(struct document *document)
{
	return &document->head;
}

static bool has_state(const struct document *document)
{
	return document->stages || document->sink->is_ordered;
}

/* A reducer's result is not in the index, and so could not be had from the cache. */
static bool find_index(struct document *document)
{
	if (document->is_spooled || document->sink->reducer)
		return false;
	buf_printf(&document->key, "%p ", (const void *)document->sink);
	if (reader_identify(document->reader, &document->key) && buf_string(&document->key))
		document->index = index_cache_find(document->cache, document->key.data);
	else
		buf_deinit(&document->key);
	return document->index;
}

static int start_measuring(struct document *document)
{
	const struct reducer *reducer = document->sink->reducer;

	document->is_spooled =
		has_state(document) || !document->sink->render || document->is_awaited;
	if (find_index(document))
		return 0;
	document->pass = PASS_MEASURING;
	document->index = piece_index_create(reader_bookmark_size(document->reader));
	document->stream_sizes =
		calloc(reader_streams(document->reader)->count + 1, sizeof(uint64_t));
	if (reducer)
		document->partials = calloc(MAX_WORKERS, reducer->partial_size);
	if (!document->index || !document->stream_sizes || (reducer && !document->partials))
		return -ENOMEM;
	/* One that may yet prove best spooled is too small to be worth a temporary file. */
	document->spool.spill = reader_create_spill(
		document->reader, document->is_spooled ? SPILL_FINAL : SPILL_IN_MEMORY);
	return document->spool.spill ? 0 : -ENOMEM;
}

/* Returns 1 after each short step, and 0 once the reader is back at its start. */
static int survey(struct document *document, struct error *error)
{
	const struct sink *sink = document->sink;
	struct reader *reader = document->reader;
	struct batch batch = { 0 };
	int more = sink->has_question && sink->has_question(document->state);

	if (more && !document->bookmark) {
		document->bookmark = malloc(reader_bookmark_size(reader));
		if (!document->bookmark)
			return fail_no_memory(error);
		reader_save(reader, document->bookmark);
	}
	if (more && (more = reader_next(reader, RANGE_SIZE, &batch)) > 0)
		sink->survey(document->state, &batch);
	batch_deinit(&batch);
	if (!more && document->bookmark)
		reader_restore(reader, document->bookmark);
	return more;
}

int document_prepare(struct document *document, struct index_cache *cache, struct error *error)
{
	const struct sink *sink = document->sink;
	int more = document->reader && !document->has_started ?
			   reader_seek(document->reader, error) :
			   0;

	document->cache = cache;
	if (more || !document->reader)
		return more;
	if (!document->has_started && sink->start)
		more = sink->start(sink, document->reader, &document->state, error);
	document->has_started = true;
	more = more ?: survey(document, error);
	if (more)
		return more;
	if (sink->begin)
		sink->begin(document->state, &document->head);
	if (reader_is_endless(document->reader) && !document->is_awaited)
		document->pass = PASS_ENDLESS;
	else if (start_measuring(document))
		return fail_no_memory(error);
	return 0;
}

bool document_is_endless(const struct document *document)
{
	return document->pass == PASS_ENDLESS;
}

struct waitable *document_waitable(const struct document *document)
{
	return document->reader && reader_is_endless(document->reader) ?
		       reader_waitable(document->reader) :
		       NULL;
}

/* Cutting. */

static bool is_spool_full(const struct document *document)
{
	return document->spool.spill && spill_is_full(document->spool.spill);
}

/* With stages, only their turn can tell which piece is the last, so a few too many are cut. */
static void judge_cut(struct document *document, struct piece *piece)
{
	const struct range *range = &piece->range;

	if (document->stages)
		return;
	piece->is_truncated = range->entry_count && is_spool_full(document);
	piece->is_last |= piece->is_truncated;
	document->has_ended = piece->is_last;
	if (range->entry_count && !piece->is_truncated) {
		document->reached_origin = array_last(&range->runs)->block->origin;
		document->reached_time = range->lookahead.end_time;
	}
}

static int cut_next(struct document *document, size_t size, struct piece *piece)
{
	int more = document->has_ended ? 0 : reader_cut(document->reader, size, &piece->range);

	if (!more && has_state(document) && !document->has_ended)
		more = piece->is_last = true;
	if (more <= 0)
		return more;
	piece->number = document->next_number++;
	judge_cut(document, piece);
	return 1;
}

/* The head goes out at once, with whatever events there are. */
static int cut_endless(struct document *document, size_t size, struct piece *piece)
{
	bool has_head = !document->next_number && document->head.len;
	int more = cut_next(document, size, piece);

	if (!has_head || (more < 0 && more != -EAGAIN))
		return more;
	if (more <= 0)
		piece->number = document->next_number++;
	buf_add(&piece->text, document->head.data, document->head.len);
	return 1;
}

/* A few lines of a wide trace take less memory than the reader that could make them again. */
static bool is_best_spooled(const struct document *document, const struct piece *piece)
{
	return !piece->number && piece->range.is_last && !document->sink->reducer &&
	       USUAL_EXPANSION * piece->range.size < reader_footprint(document->reader);
}

static int cut_to_measure(struct document *document, struct piece *piece)
{
	int more = 0;

	if (!document->is_spooled)
		more = piece_index_mark(document->index, document->next_number, document->reader);
	more = more ?: cut_next(document, has_state(document) ? TURN_SIZE : RANGE_SIZE, piece);
	if (more <= 0)
		return more;
	piece->stream = piece->range.runs.count ? piece->range.runs.items->stream : 0;
	if (is_best_spooled(document, piece))
		document->is_spooled = true;
	return 1;
}

/* Says which piece has @offset, and where that starts and ends. */
static void locate(const struct document *document, uint64_t offset, struct piece *piece)
{
	uint64_t head_size = document->head.len, size = document_size(document);
	uint64_t tail_start = size - document->tail.len;

	piece->kept = NULL;
	if (offset < head_size) {
		piece->offset = offset - offset % KEPT_PIECE_SIZE;
		piece->end = MIN(piece->offset + KEPT_PIECE_SIZE, head_size);
		piece->kept = document->head.data + piece->offset;
	} else if (offset >= tail_start) {
		piece->offset = offset - (offset - tail_start) % KEPT_PIECE_SIZE;
		piece->end = MIN(piece->offset + KEPT_PIECE_SIZE, size);
		piece->kept = document->tail.data + (piece->offset - tail_start);
	} else {
		piece->number = piece_index_find(document->index, offset - head_size);
		piece->offset = head_size + piece_index_start(document->index, piece->number);
		piece->end = head_size + piece_index_start(document->index, piece->number + 1);
		/* A stage can make a piece of any size, and each seek would copy all of it. */
		if (document->is_spooled) {
			piece->offset = offset - (offset - piece->offset) % SPOOLED_PIECE_SIZE;
			piece->end = MIN(piece->offset + SPOOLED_PIECE_SIZE, piece->end);
		}
	}
}

/* The pieces can only differ if a saved file has been changed under us. */
static int fail_changed(struct document *document)
{
	index_cache_forget(document->cache, document->index);
	return -EIO;
}

static bool has_range(const struct document *document, const struct piece *piece)
{
	return document->pass != PASS_READING || (!piece->kept && !document->is_spooled);
}

static int cut_again(struct document *document, struct piece *piece)
{
	uint64_t next;
	int more = 1;

	if (document->next_offset >= document_size(document))
		return 0;
	locate(document, document->next_offset, piece);
	document->next_offset = piece->end;
	if (!has_range(document, piece))
		return 1;
	next = piece_index_approach(document->index, document->reader, document->next_number,
				    piece->number);
	for (; more > 0 && next <= piece->number; next++)
		more = reader_cut(document->reader, RANGE_SIZE, &piece->range);
	document->next_number = more > 0 ? next : UINT64_MAX;
	return more ?: fail_changed(document);
}

/* A small answer, or a read here and there, would waste what is loaded ahead. */
static void consider_prefetching(struct document *document, const struct worker *worker)
{
	if (document->reader && ++document->cuts_in_a_row > CUTS_BEFORE_PREFETCHING &&
	    worker->executor->cores > 1)
		reader_start_prefetching(document->reader, worker->executor->cores);
}

static enum turn first_turn(const struct document *document)
{
	if ((document->pass != PASS_ENDLESS && document->pass != PASS_MEASURING) ||
	    !has_state(document))
		return TURN_COUNT;
	return document->stages ? TURN_STAGES : TURN_SINK;
}

int document_cut(struct document *document, size_t size, struct piece *piece, struct worker *worker)
{
	consider_prefetching(document, worker);
	buf_clear(&piece->text);
	piece->positions.count = 0;
	piece->kept = NULL;
	piece->is_last = piece->is_truncated = false;
	piece->turn = first_turn(document);
	switch (document->pass) {
	case PASS_ENDLESS:
		return cut_endless(document, size, piece);
	case PASS_MEASURING:
		return cut_to_measure(document, piece);
	case PASS_READING:
		return cut_again(document, piece);
	default:
		return 0;
	}
}

/* From a range to text. */

/* Whether the pieces' text is wanted only for its size. */
static bool is_measuring_only(const struct document *document)
{
	return document->pass == PASS_MEASURING &&
	       !(document->is_spooled && document->sink->render);
}

static enum merge_order order_needed(const struct document *document)
{
	const struct sink *sink = document->sink;

	if (has_state(document) || document->added_stacks ||
	    (sink->reducer && sink->reducer->needs_order) ||
	    (sink->render && !sink->is_made_of_lines))
		return ORDER_BY_TIME;
	return is_measuring_only(document) ? ORDER_BY_CPU : ORDER_BY_KEYS;
}

static int replace_by_gaps(const struct document *document, struct batch *batch)
{
	const struct stream_set *set = reader_streams(document->reader);
	struct block_origin origin = document->reached_origin;

	batch->count = batch->lookahead.end_time = 0;
	batch->has_only_gaps = false;
	if (!array_reserve(batch, set->count) || !array_reserve(&batch->blocks, set->count))
		return -ENOMEM;
	for (size_t i = 0; i < set->count; i++) {
		struct block *gap;

		origin.cpu = set->streams[i]->cpu;
		gap = block_of_truncation(&origin, 0, document->reached_time);
		if (!gap)
			return -ENOMEM;
		array_put(&batch->blocks, gap);
		array_put(batch, (struct item){ gap, gap->entries });
	}
	return 0;
}

int document_merge(struct document *document, struct piece *piece, struct worker *worker)
{
	int err;

	if (!has_range(document, piece))
		return 0;
	reader_prefetch(document->reader);
	err = reader_merge(document->reader, &worker->merger, &piece->range, order_needed(document),
			   &piece->batch);
	if (err || !piece->is_truncated)
		return err;
	worker->merger.order = NULL;
	return replace_by_gaps(document, &piece->batch);
}

static struct render_job start_job(const struct document *document, struct piece *piece,
				   struct worker *worker)
{
	printer_use(worker->printer, piece->batch.symtab, NULL);
	return (struct render_job){
		.batch = &piece->batch,
		.layout = &reader_streams(document->reader)->layout,
		.printer = worker->printer,
		.state = document->state,
		.is_measuring = is_measuring_only(document),
		.positions = document->pass == PASS_ENDLESS ? &piece->positions : NULL,
		.is_last = piece->is_last,
		.stacks = document->view_stacks,
		.wall = query_wall_clock(reader_query(document->reader),
					 reader_instance(document->reader)),
	};
}

static int add_stacks(const struct document *document, struct piece *piece, struct worker *worker)
{
	if (!document->added_stacks)
		return 0;
	return reader_add_stacks(document->reader, document->added_stacks, &piece->batch,
				 &worker->spare);
}

static int run_stages(struct document *document, struct piece *piece, struct worker *worker)
{
	struct batch *batch = &piece->batch;
	int err;

	if (document->has_ended) {
		piece->turn = TURN_COUNT;
		batch->count = 0;
		return 0;
	}
	piece->turn = document->sink->is_ordered ? TURN_SINK : TURN_COUNT;
	if ((batch->count || document->is_flushing) && is_spool_full(document)) {
		document->has_ended = piece->is_last = true;
		return replace_by_gaps(document, batch);
	}
	document->is_flushing = piece->is_last;
	err = stages_process(document->stages, batch, piece->is_last, &worker->spare);
	document->has_ended = piece->is_last = stages_have_ended(document->stages);
	if (!err && batch->count) {
		document->reached_origin = array_last(batch)->block->origin;
		document->reached_time = array_last(batch)->entry->time;
	}
	return err;
}

int document_take_turn(struct document *document, struct piece *piece, struct worker *worker,
		       struct error *error)
{
	struct render_job job;
	int err;

	if (piece->turn == TURN_STAGES)
		return run_stages(document, piece, worker);
	piece->turn = TURN_COUNT;
	err = add_stacks(document, piece, worker);
	job = start_job(document, piece, worker);
	job.err = &err;
	job.error = error;
	if (!err)
		document->sink->render(&job, &piece->text);
	return err;
}

static int note_size(struct document *document, const struct piece *piece, uint64_t size,
		     struct error *error)
{
	guard(&document->lock);
	/* A summary's pieces are all empty, and over a day of tracing there are very many. */
	if (!size)
		return 0;
	while (document->index->ends.count <= piece->number)
		if (!array_add(&document->index->ends, 0))
			return -ENOMEM;
	document->index->ends.items[piece->number] = size;
	document->stream_sizes[piece->stream] += size;
	return document->is_spooled ?
		       spool_add(&document->spool, piece->number, &piece->text, error) :
		       0;
}

static int copy_kept_text(const struct document *document, struct piece *piece)
{
	size_t size = piece->end - piece->offset;
	uint64_t start;

	if (piece->kept) {
		buf_add(&piece->text, piece->kept, size);
		return piece->text.failed ? -ENOMEM : 0;
	}
	start = document->head.len + piece_index_start(document->index, piece->number);
	return spool_read(&document->spool, piece->number, piece->offset - start, size,
			  &piece->text);
}

int document_render(struct document *document, struct piece *piece, struct worker *worker,
		    struct error *error)
{
	const struct sink *sink = document->sink;
	uint64_t unwritten = 0;
	struct render_job job;
	int err = 0;

	if (!has_range(document, piece))
		return copy_kept_text(document, piece);
	if (!sink->is_ordered && add_stacks(document, piece, worker))
		return -ENOMEM;
	job = start_job(document, piece, worker);
	job.unwritten = &unwritten;
	if (document->partials)
		err = sink->reducer->reduce(&job, partial_at(document, worker->index));
	if (order_needed(document) == ORDER_BY_KEYS && worker->merger.order)
		render_reordered(&worker->reorderer, sink->render, job, worker->merger.order,
				 &piece->text);
	else if (sink->render && !sink->is_ordered)
		sink->render(&job, &piece->text);
	batch_clear(&piece->batch);
	if (err || piece->text.failed)
		return err ?: -ENOMEM;
	if (document->pass == PASS_MEASURING)
		return note_size(document, piece, piece->text.len + unwritten, error);
	if (document->pass == PASS_READING && piece->offset + piece->text.len != piece->end)
		return fail_changed(document);
	return 0;
}

void document_delivered(struct document *document, const struct piece *piece, size_t len)
{
	size_t whole =
		piece->positions.count ? len / reader_streams(document->reader)->layout.size : 0;

	if (whole)
		reader_served_raw(document->reader, piece->positions.items[whole - 1]);
}

/* A measured document. */

static int recharge(struct document *document, struct error *error)
{
	size_t size = document->reader ? reader_footprint(document->reader) : 0;
	int err = 0;

	if (size > document->charge)
		err = store_charge(document->store, size - document->charge, error);
	else if (size < document->charge)
		store_refund(document->store, document->charge - size);
	if (!err)
		document->charge = size;
	return err;
}

static int write_ends(struct document *document, struct error *error)
{
	const struct sink *sink = document->sink;
	int err = 0;

	for (size_t i = 0; document->partials && i < MAX_WORKERS; i++)
		if (sink->reducer->combine(document->state, partial_at(document, i)))
			return fail_no_memory(error);
	drop_partials(document);
	if (sink && sink->finish)
		err = sink->finish(document->state, document->stream_sizes, &document->head, error);
	if (!err && sink && sink->end)
		sink->end(document->state, &document->tail);
	return err;
}

int document_finish(struct document *document, struct error *error)
{
	int err = write_ends(document, error);

	if (err || document->head.failed || document->tail.failed)
		return err ?: fail_no_memory(error);
	if (document->pass == PASS_MEASURING) {
		piece_index_complete(document->index);
		if (document->key.len)
			index_cache_add(document->cache, document->key.data, document->index);
	}
	document->pass = PASS_READING;
	document->next_number = UINT64_MAX;
	document->cuts_in_a_row = 0;
	if (document->is_spooled)
		close_reader(document);
	else if (document->reader)
		reader_rest(document->reader);
	return recharge(document, error);
}

uint64_t document_seek(struct document *document, uint64_t offset)
{
	struct piece piece = { .offset = document_size(document) };

	if (offset < piece.offset)
		locate(document, offset, &piece);
	document->cuts_in_a_row = 0;
	return document->next_offset = piece.offset;
}

void document_rest(struct document *document)
{
	if (!recharge(document, NULL))
		return;
	reader_rest(document->reader);
	document->cuts_in_a_row = 0;
	recharge(document, NULL);
}

uint64_t document_size(const struct document *document)
{
	const struct piece_index *index = document->index;

	return document->head.len + document->tail.len +
	       (index ? piece_index_start(index, index->ends.count) : 0);
}
