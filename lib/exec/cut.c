// SPDX-License-Identifier: LGPL-2.1-or-later
/* The serial step of making a piece: finding which events, or which kept text, it has. */
#include "exec/measure.h"
#include "exec/reread.h"
#include "exec/truncation.h"

/* A stage's state moves to another core's cache at each turn, so its turns are long. */
#define TURN_SIZE (2 * RANGE_SIZE)
#define CUTS_BEFORE_PREFETCHING 4

/* Decides whether @piece is the last. With stages, run_stages() does, so a few too many are cut. */
static void judge_cut(struct document *document, struct piece *piece)
{
	const struct range *range = &piece->range;

	if (document->stages || truncation_judge(document, piece, range->entry_count))
		return;
	document->has_ended = piece->is_last;
	if (range->entry_count)
		truncation_note(document, array_last(&range->runs)->block,
				range->lookahead.end_time);
}

static int cut_next(struct document *document, size_t size, struct piece *piece)
{
	int more = document->has_ended ? 0 : reader_cut(document->reader, size, &piece->range);

	if (!more && document_has_state(document) && !document->has_ended)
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

static int cut_to_measure(struct document *document, struct piece *piece)
{
	int err = measure_mark(document), more;

	if (err)
		return err;
	more = cut_next(document, document_has_state(document) ? TURN_SIZE : RANGE_SIZE, piece);
	if (more > 0)
		measure_note_cut(document, piece);
	return more;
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
	    !document_has_state(document))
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
		return reread_cut(document, piece);
	default:
		return 0;
	}
}
