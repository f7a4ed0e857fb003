// SPDX-License-Identifier: LGPL-2.1-or-later
/* The steps that take a piece from its range to its text: the merge, the stages and the sink. */
#include "exec/measure.h"
#include "exec/reread.h"
#include "exec/truncation.h"

/* Whether the pieces' text is wanted only for its size. */
static bool is_measuring_only(const struct document *document)
{
	return document->pass == PASS_MEASURING &&
	       !(document->is_spooled && document->sink->render);
}

static enum merge_order order_needed(const struct document *document)
{
	const struct sink *sink = document->sink;

	if (document_has_state(document) || document->added_stacks ||
	    (sink->reducer && sink->reducer->needs_order) ||
	    (sink->render && !sink->is_made_of_lines))
		return ORDER_BY_TIME;
	return is_measuring_only(document) ? ORDER_BY_CPU : ORDER_BY_KEYS;
}

int document_merge(struct document *document, struct piece *piece, struct worker *worker)
{
	int err;

	if (!document_has_range(document, piece))
		return 0;
	reader_prefetch(document->reader);
	err = reader_merge(document->reader, &worker->merger, &piece->range, order_needed(document),
			   &piece->batch);
	if (err || !piece->is_truncated)
		return err;
	worker->merger.order = NULL;
	return truncation_make_gaps(document, &piece->batch);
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
	if (truncation_judge(document, piece, batch->count || document->is_flushing))
		return truncation_make_gaps(document, batch);
	document->is_flushing = piece->is_last;
	err = stages_process(document->stages, batch, piece->is_last, &worker->spare);
	document->has_ended = piece->is_last = stages_have_ended(document->stages);
	if (!err && batch->count)
		truncation_note(document, array_last(batch)->block, array_last(batch)->entry->time);
	return err;
}

int document_digest(struct document *document, struct piece *piece, struct worker *worker)
{
	struct render_job job;

	if (piece->turn != TURN_SINK || !document->sink->digest)
		return 0;
	job = start_job(document, piece, worker);
	return document->sink->digest(&job, &piece->digest);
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
	job.digest = take_ptr(piece->digest);
	job.err = &err;
	job.error = error;
	if (!err)
		document->sink->render(&job, &piece->text);
	return err;
}

int document_render(struct document *document, struct piece *piece, struct worker *worker,
		    struct error *error)
{
	const struct sink *sink = document->sink;
	uint64_t unwritten = 0;
	struct render_job job;
	int err;

	if (!document_has_range(document, piece))
		return reread_copy_text(document, piece);
	if (!sink->is_ordered && add_stacks(document, piece, worker))
		return -ENOMEM;
	job = start_job(document, piece, worker);
	job.unwritten = &unwritten;
	err = partials_reduce(&document->partials, &job, worker->index);
	if (order_needed(document) == ORDER_BY_KEYS && worker->merger.order)
		render_reordered(&worker->reorderer, sink->render, job, worker->merger.order,
				 &piece->text);
	else if (sink->render && !sink->is_ordered)
		sink->render(&job, &piece->text);
	batch_clear(&piece->batch);
	if (err || piece->text.failed)
		return err ?: -ENOMEM;
	if (document->pass == PASS_MEASURING)
		return measure_note_size(document, piece, piece->text.len + unwritten, error);
	if (document->pass == PASS_READING)
		return reread_check_size(document, piece);
	return 0;
}
