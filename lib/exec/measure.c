// SPDX-License-Identifier: LGPL-2.1-or-later
#include "exec/measure.h"

/* JSON is about this many times the size of its records. */
#define USUAL_EXPANSION 8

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

int measure_start(struct document *document)
{
	const struct reducer *reducer = document->sink->reducer;

	document->is_spooled =
		document_has_state(document) || !document->sink->render || document->is_awaited;
	if (find_index(document))
		return 0;
	document->pass = PASS_MEASURING;
	document->index = piece_index_create(reader_bookmark_size(document->reader));
	document->stream_sizes =
		calloc(reader_streams(document->reader)->count + 1, sizeof(uint64_t));
	if (!document->index || !document->stream_sizes ||
	    (reducer && partials_init(&document->partials, reducer)))
		return -ENOMEM;
	/*
	 * Text that is spooled only because it is small, by is_best_spooled(), needs no temporary
	 * file.
	 */
	document->spool.spill = reader_create_spill(
		document->reader, document->is_spooled ? SPILL_FINAL : SPILL_IN_MEMORY);
	return document->spool.spill ? 0 : -ENOMEM;
}

int measure_mark(struct document *document)
{
	if (document->is_spooled)
		return 0;
	return piece_index_mark(document->index, document->next_number, document->reader);
}

/* A few lines of a wide trace take less memory than the reader that could make them again. */
static bool is_best_spooled(const struct document *document, const struct piece *piece)
{
	return !piece->number && piece->range.is_last && !document->sink->reducer &&
	       USUAL_EXPANSION * piece->range.size < reader_footprint(document->reader);
}

void measure_note_cut(struct document *document, struct piece *piece)
{
	piece->stream = piece->range.runs.count ? piece->range.runs.items->stream : 0;
	if (is_best_spooled(document, piece))
		document->is_spooled = true;
}

int measure_note_size(struct document *document, const struct piece *piece, uint64_t size,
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

static int write_ends(struct document *document, struct error *error)
{
	const struct sink *sink = document->sink;
	int err = 0;

	if (partials_combine(&document->partials, document->state))
		return fail_no_memory(error);
	partials_deinit(&document->partials);
	if (sink && sink->finish)
		err = sink->finish(document->state, document->stream_sizes, &document->head, error);
	if (!err && sink && sink->end)
		sink->end(document->state, &document->tail);
	return err;
}

int measure_finish(struct document *document, struct error *error)
{
	int err = write_ends(document, error);

	if (err)
		return err;
	if (document->head.failed || document->tail.failed)
		return fail_no_memory(error);
	if (document->pass != PASS_MEASURING)
		return 0;
	piece_index_complete(document->index);
	if (document->key.len)
		index_cache_add(document->cache, document->key.data, document->index);
	return 0;
}
